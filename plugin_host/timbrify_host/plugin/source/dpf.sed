# Corrections to DPF 1.6's format wrappers, made to the copy that is built.

# VST3: the first parameter was taken for a MIDI controller.
s/rindex <= kVst3InternalParameterMidiCC_end/rindex < kVst3InternalParameterMidiCC_end/
# VST3: velocities and controllers were rounded down, so that 1 became 0.
s/velocity \* 127)/velocity * 127 + 0.5)/
s/(int)(normalized \* 127)/(int)(normalized * 127 + 0.5)/
# VST3: a controller that fell between two notes of a block was put in the wrong place, or lost with all after it.
s/if (sampleOffset > event2->sampleOffset)/if (sampleOffset < event2->next->sampleOffset)/
s/if (sampleOffset == event2->sampleOffset)/if (false)/
# VST3: a bar had to be whole quarter notes, so 7/8 drifted and 1/8 divided by zero.
s|const int    ppqPerBar = \(.*\) \* 4 /|const double ppqPerBar = \1 * 4.0 /|
s|static_cast<int32_t>(ppqPos) / ppqPerBar|static_cast<int32_t>(ppqPos / ppqPerBar)|
# LV2: between a host's reports, the bar turned a block early. Clock.hpp counts on by itself.
s/^\( *\)if (fTimePosition.bbt.valid)$/\1if (false)/
# VST3 and CLAP: parameters were saved with a decimal point, and read in the user's locale.
s/fvalue = std::atof(value.buffer());/{ const ScopedSafeLocale plain; & }/
# VST3 and CLAP: a state that was cut short never reached the plugin, which would have played its default sound.
s/char buffer\[512\].*;/& struct Cut { PluginExporter\& plugin; char\& part; String\& value; ~Cut() { if (part == 's') plugin.setState("takes", value); } } cut{fPlugin, queryingType, value};/
# VST3: hosts leave out the 2,080 stand-ins for MIDI controllers only if they are named so, and cannot be automated.
# With them, Ardour refused to automate our own parameters.
s/"MIDI Ch. %d CC %d"/"MIDI CC %d|%d"/
s/info->flags = V3_PARAM_CAN_AUTOMATE | V3_PARAM_IS_HIDDEN;/info->flags = V3_PARAM_IS_HIDDEN;/
# VST3: the pitch wheel's stand-in rested at the bottom, and a host that sent its value put every note flat.
s/info->step_count = 127;/info->step_count = index % 130 == 129 ? 0 : 127, info->default_normalised_value = index % 130 == 129 ? 0.5 : 0;/
/double getParameterNormalized(/,/return 0.0;/s/return 0.0;/return (rindex - kVst3InternalParameterMidiCC_start) % 130 == 129 ? 0.5 : 0.0;/
