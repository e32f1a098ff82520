// Projects find the plugin by these names, so they never change.
#pragma once

#define DISTRHO_PLUGIN_BRAND "timbrify"
#define DISTRHO_PLUGIN_NAME "Timbrify"
#define DISTRHO_PLUGIN_URI "urn:timbrify:instrument"
#define DISTRHO_PLUGIN_CLAP_ID "timbrify.instrument"

#define DISTRHO_PLUGIN_LV2_CATEGORY "lv2:InstrumentPlugin"
#define DISTRHO_PLUGIN_VST3_CATEGORIES "Instrument|Synth|Stereo"
#define DISTRHO_PLUGIN_CLAP_FEATURES "instrument", "synthesizer", "stereo"

#define DISTRHO_PLUGIN_NUM_INPUTS 0
#define DISTRHO_PLUGIN_NUM_OUTPUTS 2
#define DISTRHO_PLUGIN_IS_RT_SAFE 1
#define DISTRHO_PLUGIN_IS_SYNTH 1
#define DISTRHO_PLUGIN_WANT_TIMEPOS 1
#define DISTRHO_PLUGIN_WANT_STATE 1
#define DISTRHO_PLUGIN_WANT_FULL_STATE 1

#ifdef HAVE_DGL
#define DISTRHO_PLUGIN_HAS_UI 1
#define DISTRHO_PLUGIN_WANT_DIRECT_ACCESS 1
#define DISTRHO_UI_FILE_BROWSER 1
#define DISTRHO_UI_DEFAULT_WIDTH 680
#define DISTRHO_UI_DEFAULT_HEIGHT 420
#endif
