function on_collision_began(self, touch)
    local hero = touch.other
    if not hero.Hero then return end
    hero:find("bag").Bag.gold += self.Gift.gold
    hero.Health.hp = math.min(hero.Health.hp + self.Gift.hp, hero.Health.max)
    space:spawn("Chime")
    self:despawn()
end
