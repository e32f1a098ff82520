-- timbrify: insert a prompted loop at the edit cursor.
local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])")
loadfile(folder .. "timbrify.lua")(folder).loop()
