-- timbrify: render the selected MIDI items in a timbre.
local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
loadfile(folder .. "timbrify.lua")(folder).render()
