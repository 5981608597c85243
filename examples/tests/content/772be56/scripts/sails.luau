-- Turns a windmill's sails.

local turn = require("turn")

function on_step(self)
    self.Transform.rotation = turn(vector.create(0, 0, 1), 0.5 + space:time() * 0.6)
end
