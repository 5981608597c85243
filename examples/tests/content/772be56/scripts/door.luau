function on_open(self)
    self:find(self.Bars.portal).Portal.open = true
    self:despawn()
end
