-- A fake of the ReaScript calls that the script makes, after their published signatures. Any other is an error.
-- The tempo is 120, and 60 from the project's tenth second.
local host = ...
local PPQ, CHANGE_S = 960, 10
local function to_beats(s) return s < CHANGE_S and 2 * s or CHANGE_S + s end
local function to_seconds(beats) return beats < 2 * CHANGE_S and beats / 2 or beats - CHANGE_S end

local project = {}
fake = { tracks = {}, selected = {}, alerts = {}, console = {}, deferred = {}, state = {}, undo = {}, now_s = 0 }
fake.front, fake.cursor_s, fake.meter = project, 0, { 4, 4 }

function fake.add_track(name, depth)
  table.insert(fake.tracks, { P_NAME = name, I_FOLDERDEPTH = depth or 0, items = {} })
  return fake.tracks[#fake.tracks]
end

-- An event is { beat, flags, the message's bytes... }. `offset` is the source's beat at the item's start.
function fake.select_item(track, events, source_beats, start_s, length_s, options)
  local buffer, tick = "", 0
  table.insert(events, { source_beats, 0, 0xB0, 123, 0 })
  for _, event in ipairs(events) do
    local message = string.char(table.unpack(event, 3))
    buffer = buffer .. string.pack("i4Bs4", math.floor(event[1] * PPQ) - tick, event[2], message)
    tick = math.floor(event[1] * PPQ)
  end
  local item = { track = track, D_POSITION = start_s, D_LENGTH = length_s, B_LOOPSRC = options.looped and 1.0 or 0.0 }
  item.take = { buffer = buffer, D_PITCH = options.pitch or 0.0, zero = to_beats(start_s) - (options.offset or 0) }
  table.insert(fake.selected, item)
end

local function number_of(track)
  for number, each in ipairs(fake.tracks) do
    if each == track then return number + 0.0 end
  end
end
local function get(thing, key) return assert(thing[key], key) end
local function set(thing, key, value)
  assert(type(value) == "number" and #fake.undo % 2 == 1)
  thing[key] = value
end
local function set_text(thing, key, text, setting)
  assert(setting == true and type(text) == "string")
  thing[key] = text
end

reaper = {
  AddMediaItemToTrack = function(track)
    table.insert(track.items, { D_FADEINLEN = 0.01, D_FADEOUTLEN = 0.01, B_LOOPSRC = 1 })
    return track.items[#track.items]
  end,
  AddTakeToMediaItem = function(item)
    item.take = {}
    return item.take
  end,
  CountSelectedMediaItems = function() return #fake.selected end,
  CountTracks = function() return #fake.tracks end,
  defer = function(call) table.insert(fake.deferred, call) end,
  EnumProjects = function() return fake.front, "" end,
  ExecProcess = function(command, timeout_ms)
    assert(timeout_ms < 0, "REAPER would freeze")
    return host.start(command)
  end,
  file_exists = function(path) return host.exists(path) end,
  genGuid = function() return ("{%08X-0000}"):format(math.random(2 ^ 30)) end,
  GetActiveTake = function(item) return item.take end,
  GetCursorPosition = function() return fake.cursor_s end,
  GetExtState = function(section, key) return fake.state[section .. key] or "" end,
  GetMediaItem_Track = function(item) return item.track end,
  GetMediaItemInfo_Value = get,
  GetMediaItemTakeInfo_Value = get,
  GetMediaTrackInfo_Value = function(track, key)
    return key == "IP_TRACKNUMBER" and number_of(track) or get(track, key)
  end,
  GetProjectPathEx = function() return host.media end,
  GetSelectedMediaItem = function(_, index) return fake.selected[index + 1] end,
  GetSelectedTrack = function() return nil end,
  GetSetMediaItemTakeInfo_String = set_text,
  GetSetMediaTrackInfo_String = set_text,
  GetTrack = function(_, index) return fake.tracks[index + 1] end,
  GetTrackName = function(track) return true, track.P_NAME end,
  GetUserInputs = function(_, count, captions, defaults)
    assert(count == 2 and captions:match("separator=\n$"))
    fake.offered = defaults
    return fake.typed ~= nil, fake.typed or defaults
  end,
  Help_Set = function(text) fake.status = text end,
  InsertTrackAtIndex = function(index)
    assert(math.type(index) == "integer" and fake.front == project)
    table.insert(fake.tracks, index + 1, { I_FOLDERDEPTH = 0, items = {} })
  end,
  Main_OnCommand = function() end,
  MIDI_GetAllEvts = function(take) return true, take.buffer end,
  MIDI_GetPPQPosFromProjTime = function(take, s) return (to_beats(s) - take.zero) * PPQ end,
  MIDI_GetProjTimeFromPPQPos = function(take, tick) return to_seconds(take.zero + tick / PPQ) end,
  PCM_Source_CreateFromFile = function(path) return { path = path } end,
  SetExtState = function(section, key, value) fake.state[section .. key] = value end,
  SetMediaItemInfo_Value = set,
  SetMediaItemTake_Source = function(take, source) take.path = source.path end,
  SetMediaItemTakeInfo_Value = set,
  SetMediaTrackInfo_Value = set,
  ShowConsoleMsg = function(text) table.insert(fake.console, text) end,
  ShowMessageBox = function(text) table.insert(fake.alerts, text) end,
  TakeIsMIDI = function(take) return take.buffer ~= nil end,
  time_precise = function() return fake.now_s end,
  TimeMap_GetTimeSigAtTime = function(_, s) return fake.meter[1], fake.meter[2], s < CHANGE_S and 120.0 or 60.0 end,
  Undo_BeginBlock2 = function() table.insert(fake.undo, "") end,
  Undo_EndBlock2 = function(_, name) table.insert(fake.undo, name) end,
  UpdateArrange = function() end,
  ValidatePtr2 = function(_, pointer, kind)
    if kind == "ReaProject*" then return pointer == project and not fake.closed end
    return kind == "MediaTrack*" and number_of(pointer) ~= nil
  end,
}

-- One round of REAPER's deferred calls, a second after the last. Whether any is left.
function fake.tick()
  local calls = fake.deferred
  fake.deferred, fake.now_s = {}, fake.now_s + 1
  for _, call in ipairs(calls) do call() end
  return #fake.deferred > 0
end
