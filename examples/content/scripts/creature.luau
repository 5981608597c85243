-- Monsters, knights and pets: go for the nearest prey, or else follow the leader.

local STEPS_A_THOUGHT = 8
local BLOW = { mask = "Chest", once = true, fade_out = 0.15 }

local function nearest(kind, here, reach)
    local best
    for _, other in space:query(kind) do
        local there = other.Transform.translation
        local distance = vector.magnitude(there - here)
        if distance < reach then
            best, reach = there, distance
        end
    end
    return best, reach
end

function on_step(self)
    if space:step() % STEPS_A_THOUGHT ~= 0 then return end

    local brain, here = self.Brain, self.Transform.translation
    local prey, distance = nearest(brain.hunts, here, brain.sight)
    local leader = self.Follows and self.Follows.leader
    if leader and (not prey or vector.magnitude(leader.Transform.translation - here) > 6) then
        self.Walker.goal = leader.Transform.translation
        return
    end

    self.Walker.goal = prey
    if prey and distance < brain.range and space:time() >= brain.ready then
        brain.ready = space:time() + brain.reload
        -- Creatures from early saves have no Animator.
        if self.Animator then self:call("play", "Attack", 0.05, BLOW) end
        space:spawn(brain.weapon).Transform = self.Transform
    end
end

function on_despawn(self)
    local here = self.Transform.translation
    space:spawn("Puff").Transform.translation = here
    if self.Brain.drops ~= "" then
        local drop = space:spawn(self.Brain.drops)
        drop.Transform.translation = here
        drop.Flight = { life = 30 }
    end
end
