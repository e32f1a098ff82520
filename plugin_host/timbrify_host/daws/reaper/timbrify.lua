-- What both actions share. Lua has no sockets, so a job is a file, done by a process of its own that logs to another.
-- The user's words go only into that file, never onto a command line. timbrify_bridge/daw_job.py is the other end.
local folder = ...
local python = dofile(folder .. "settings.lua")

local PATIENCE_S = 180 -- The first run after an install compiles the decoder.
local POLL_S = 0.2
local BUILD_MISSING_PEAKS = 40047

local function alert(text)
  reaper.ShowMessageBox(text, "timbrify", 0)
end

local function json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[\0-\31"\\]', function(letter) return ("\\u%04x"):format(letter:byte()) end) .. '"'
  elseif type(value) == "number" then
    return ("%.17g"):format(value)
  end
  local parts = {}
  if value[1] ~= nil or next(value) == nil then
    for index, each in ipairs(value) do parts[index] = json(each) end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for key, each in pairs(value) do parts[#parts + 1] = json(key) .. ":" .. json(each) end
  return "{" .. table.concat(parts, ",") .. "}"
end

-- The words and the seed, which start as they were last time. Nil if the user cancels.
local function ask(key, title, caption, example)
  local words, seed = reaper.GetExtState("timbrify", key), reaper.GetExtState("timbrify", key .. "_seed")
  local defaults = (words == "" and example or words) .. "\n" .. (seed == "" and "0" or seed)
  local agreed, typed = reaper.GetUserInputs(title, 2, caption .. ",Seed,extrawidth=360,separator=\n", defaults)
  if not agreed then return nil end
  words, seed = typed:match("^([^\n]*)\n?([^\n]*)")
  reaper.SetExtState("timbrify", key, words, true)
  reaper.SetExtState("timbrify", key .. "_seed", seed, true)
  return { version = 1, words = words, seed = seed }
end

-- An item's events, once for each time round its source, as { project time, curve shape, the message's bytes... }.
local function read_item(item, take)
  local events, tick, at = {}, 0, 1
  local _, buffer = reaper.MIDI_GetAllEvts(take, "")
  while at <= #buffer do
    local wait, flags, message
    wait, flags, message, at = string.unpack("i4Bs4", buffer, at)
    tick = tick + wait
    local muted, status = flags & 2 ~= 0, message:byte(1) or 0
    if not muted and status >= 0x80 and status < 0xF0 then events[#events + 1] = { tick, flags >> 4, message } end
  end
  local source_ticks = tick -- The buffer closes with an all-notes-off at the source's end.
  local start_s = reaper.GetMediaItemInfo_Value(item, "D_POSITION")
  local end_s = start_s + reaper.GetMediaItemInfo_Value(item, "D_LENGTH")
  local first, last, passes = 0, 0, {}
  if reaper.GetMediaItemInfo_Value(item, "B_LOOPSRC") ~= 0 and source_ticks > 0 then
    first = math.floor(reaper.MIDI_GetPPQPosFromProjTime(take, start_s) / source_ticks)
    last = math.floor(reaper.MIDI_GetPPQPosFromProjTime(take, end_s) / source_ticks)
  end
  for round = first, last do
    local pass = {}
    for index, event in ipairs(events) do
      local time_s = reaper.MIDI_GetProjTimeFromPPQPos(take, event[1] + round * source_ticks)
      pass[index] = { time_s, event[2], event[3]:byte(1, 3) }
    end
    passes[#passes + 1] = pass
  end
  local semitones = reaper.GetMediaItemTakeInfo_Value(take, "D_PITCH")
  return { start_s = start_s, end_s = end_s, semitones = semitones, passes = passes }
end

-- A new track under `above`, in the same folder, or else at the end.
local function add_track(project, above, name)
  local known = above and reaper.ValidatePtr2(project, above, "MediaTrack*")
  local index = reaper.CountTracks(project)
  if known then index = math.floor(reaper.GetMediaTrackInfo_Value(above, "IP_TRACKNUMBER")) end
  reaper.InsertTrackAtIndex(index, true)
  local track = reaper.GetTrack(project, index)
  reaper.GetSetMediaTrackInfo_String(track, "P_NAME", name, true)
  local depth = known and reaper.GetMediaTrackInfo_Value(above, "I_FOLDERDEPTH") or 0
  if depth < 0 then
    reaper.SetMediaTrackInfo_Value(above, "I_FOLDERDEPTH", 0)
    reaper.SetMediaTrackInfo_Value(track, "I_FOLDERDEPTH", depth)
  end
  return track
end

local function insert(project, place, audio, name, looped)
  local length_s, path = audio:match("(%S+) (.*)")
  local source = reaper.PCM_Source_CreateFromFile(path)
  local item = reaper.AddMediaItemToTrack(add_track(project, place.track, name))
  local take = reaper.AddTakeToMediaItem(item)
  reaper.SetMediaItemTake_Source(take, source)
  reaper.GetSetMediaItemTakeInfo_String(take, "P_NAME", path:match("[^/\\]*$"), true)
  reaper.SetMediaItemTakeInfo_Value(take, "B_PPITCH", 1)
  for key, value in pairs({
    D_POSITION = place.start_s,
    D_LENGTH = tonumber(length_s),
    B_LOOPSRC = looped and 1 or 0,
    D_FADEINLEN = 0, -- The default fades would blunt the first attack, and dent a loop's seam.
    D_FADEOUTLEN = 0,
    C_BEATATTACHMODE = 1, -- With the next, it stretches to follow later changes of tempo.
    C_AUTOSTRETCH = 1,
  }) do
    reaper.SetMediaItemInfo_Value(item, key, value)
  end
end

-- The whole lines so far, as { word = { texts } }.
local function read_log(path)
  local log, file = { progress = {}, notice = {}, audio = {}, error = {}, done = {} }, io.open(path, "rb")
  local text = file and file:read("a") or ""
  if file then file:close() end
  for word, rest in text:gmatch("(%a+)\t([^\n]*)\n") do table.insert(log[word], rest) end
  return log, #text
end

local function finish(project, job, places, log)
  reaper.Undo_BeginBlock2(project)
  for index, audio in ipairs(log.audio) do
    local name = job.words:match("%S") and job.words or job.parts[index].name
    insert(project, places[index], audio, name, job.loop ~= nil)
  end
  reaper.Undo_EndBlock2(project, "timbrify: " .. job.words, -1)
  reaper.Main_OnCommand(BUILD_MISSING_PEAKS, 0)
  reaper.UpdateArrange()
  for _, notice in ipairs(log.notice) do reaper.ShowConsoleMsg("timbrify: " .. notice .. "\n") end
end

-- Starts the job, and keeps REAPER free while it runs. Each file that it makes goes to the place of the same number.
local function run(job, places)
  local project, reinstall = reaper.EnumProjects(-1, ""), " Run `timbrify daw install reaper` again."
  if not reaper.file_exists(python) then return alert(python .. " is gone." .. reinstall) end
  job.folder = reaper.GetProjectPathEx(project, "")
  local stem = folder .. "job-" .. reaper.genGuid(""):gsub("%W", "")
  local file, fault = io.open(stem .. ".json", "wb")
  if not file then return alert(fault) end
  file:write(json(job))
  file:close()
  local started = reaper.ExecProcess(('"%s" -P -m timbrify_bridge daw run "%s.json"'):format(python, stem), -2)
  local heard_s, polled_s, size = reaper.time_precise(), 0, 0

  local function poll()
    local now_s = reaper.time_precise()
    if now_s - polled_s < POLL_S then return reaper.defer(poll) end
    local log, new_size = read_log(stem .. ".log")
    polled_s, heard_s, size = now_s, new_size > size and now_s or heard_s, new_size
    local open, done = reaper.ValidatePtr2(0, project, "ReaProject*"), #log.done > 0
    local lost = not done and (not started or now_s - heard_s > PATIENCE_S)
    -- Tracks are added to the tab in front, so a finished job waits for its own.
    if not lost and (not done or open and reaper.EnumProjects(-1, "") ~= project) then
      reaper.Help_Set("timbrify: " .. (log.progress[#log.progress] or "Starting"), true)
      return reaper.defer(poll)
    end
    os.remove(stem .. ".json")
    os.remove(stem .. ".log")
    reaper.Help_Set("", true)
    if lost then
      alert("timbrify did not answer. Check it with `timbrify doctor`." .. reinstall)
    elseif #log.error > 0 then
      alert(log.error[1])
    elseif not open then
      alert("The project was closed. The audio is in " .. job.folder)
    else
      finish(project, job, places, log)
    end
  end
  poll()
end

local actions = {}

-- The selected items of one track are one performance, and make one file.
function actions.render()
  local parts, places, numbers = {}, {}, {}
  for index = 0, reaper.CountSelectedMediaItems(0) - 1 do
    local item = reaper.GetSelectedMediaItem(0, index)
    local take, track = reaper.GetActiveTake(item), reaper.GetMediaItem_Track(item)
    if take and reaper.TakeIsMIDI(take) then
      local read = read_item(item, take)
      if not numbers[track] then
        numbers[track] = #parts + 1
        table.insert(parts, { name = select(2, reaper.GetTrackName(track)), items = {} })
        table.insert(places, { track = track, start_s = read.start_s })
      end
      local place = places[numbers[track]]
      place.start_s = math.min(place.start_s, read.start_s)
      table.insert(parts[numbers[track]].items, read)
    end
  end
  if #parts == 0 then return alert("Select a MIDI item first.") end
  local job = ask("timbre", "timbrify: render", "Timbre", "warm electric piano")
  if not job then return end
  job.parts = parts
  run(job, places)
end

function actions.loop()
  local job = ask("loop", "timbrify: loop", "Prompt", "dusty lo-fi hip hop, 4 bars")
  if not job then return end
  local start_s = reaper.GetCursorPosition()
  local count, unit, bpm = reaper.TimeMap_GetTimeSigAtTime(0, start_s)
  job.loop = { bpm = bpm, meter = { count, unit } }
  run(job, { { track = reaper.GetSelectedTrack(0, 0), start_s = start_s } })
end

return actions
