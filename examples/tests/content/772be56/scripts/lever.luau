-- The lever holds only a key to its door, which is paged out while the heroes are this far from it.

function on_collision_began(self)
    if self.Opens.pulled then return end
    self.Opens.pulled = true
    self.Errand = nil
    self:find("handle").Transform.rotation = { -0.3, 0, 0, 0.954 }
    space:find("/goal").Label.text = "The vault is open. Leave by its gate"
    space:spawn("Rumble")
end

function on_step(self)
    local door = self.Opens.pulled and self:find(self.Opens.door)
    if door then door:emit("open") end
end
