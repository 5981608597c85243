<!-- A level and two models, lit and scripted. Open it in spaces-viewer, and edit it while it runs. -->
<scene>
  <material name="brass" color="#e8b450" metallic="1" roughness="0.3"/>
  <material name="glass" color="#90e0ff" transmission="1" roughness="0.05"/>
  <material name="ember" color="#000000" emissive="#ff9040" emissive_strength="4"/>

  <entity name="evening">
    <Lighting to_sun="-0.7 0.45 0.5" sun="#ffd8b0" sky="#8890b8" ground="#605860" shadow_distance="70"
              fog="#c8b4c0" fog_range="30 180"/>
  </entity>
  <entity name="camera"><Transform translation="3 3.5 11" look_at="0 3.5 -6"/><Lens/></entity>
  <entity name="town"><Level file="town.glb"/></entity>

  <entity name="mill">
    <Transform translation="-4 0 -8" rotation="0 20 0"/>
    <Model file="windmill.glb"/>
    <entity name="sails"><Behaviour script="scripts/sails.luau"/></entity>
  </entity>
  <entity name="sign">
    <Transform translation="4 6.5 -6"/><Text text="Midsummer fair" size="1" color="#402840" faces_camera="true"/>
  </entity>

  <prefab name="Urn"><Model file="urn.glb" material="brass"/></prefab>
  <entity name="prize" prefab="Urn"><Transform translation="2 0 1" scale="1.4"/></entity>
  <entity name="vase" prefab="Urn"><Transform translation="4.8 0 0"/><Model material="glass"/></entity>

  <entity name="firefly">
    <Transform translation="0 1 0" scale="0.25"/>
    <Model mesh="sphere" material="ember"/>
    <Light color="#ff9040" intensity="3" range="8"/>
    <Behaviour>
      function on_step(self)
        local angle = space:time() * 0.8
        self.Transform.translation = vector.create(2 + 2.4 * math.cos(angle), 1, 1 + 2.4 * math.sin(angle))
      end
    </Behaviour>
  </entity>
</scene>
