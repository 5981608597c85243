-- Announces a spawner's waves, and starts them again after the last.

function on_wave(self, event)
    if event.spawner ~= self then return end
    local number, last = event.wave + 1, #self.Spawner.waves
    if event.kind == "Started" and self.Label then
        self.Label.text = `Wave {number} of {last}`
        space:spawn("Horn")
    elseif event.kind == "Cleared" and number == last then
        self.WaveProgress = nil
    end
end
