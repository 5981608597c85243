<scene>
  <include file="creatures.xml"/>

  <prefab name="Vault">
    <entity name="door" prefab="Obstacle">
      <Transform translation="0 0 -19.9"/><Model mesh="door"/><Bounds min="-2.2 0 -0.5" max="2.2 5.1 0.6"/>
      <Collider><shape Sphere="2"/></Collider>
      <Bars portal="/level/vault-portal"/><Behaviour script="scripts/door.luau"/>
    </entity>
    <entity prefab="Jewel"><Transform translation="-4 0 -33"/></entity>
    <entity prefab="Jewel"><Transform translation="0 0 -35"/></entity>
    <entity prefab="Jewel"><Transform translation="4 0 -33"/></entity>
    <entity prefab="Potion"><Transform translation="0 0 -31"/></entity>
  </prefab>

  <entity name="level"><Level file="crypt.glb"/></entity>
  <entity name="air"><Air sun="#8c8478" sky="#b0acc4" fog="#0c0a16" sight="10 62"/></entity>
  <entity name="goal"><Label text="Find the lever, left of the great hall"/></entity>
  <entity name="arrival"><Transform translation="0 0 33"/></entity>
  <entity name="entrance" prefab="Gate"><Transform translation="0 0 41.3"/></entity>
  <entity name="exit" prefab="Gate"><Transform translation="0 0 -41.3"/><Gate>Onward</Gate><Errand>2</Errand></entity>
  <entity name="litter"><Scatter what="Litter" count="1850"/></entity>
  <entity name="pager"><Transform translation="0 0 -20"/><Page prefab="Vault" key="/vault" range="34"/></entity>
  <entity prefab="Potion"><Transform translation="40 0 -1.5"/></entity>
  <entity prefab="Potion"><Transform translation="40 0 1.5"/></entity>

  <entity name="lever" prefab="Thing">
    <Transform translation="-40 0 0"/><Model mesh="plinth"/><Errand>1</Errand>
    <Collider layers="32" mask="1"><shape Sphere="1.4"/></Collider>
    <Opens door="/vault/door"/><Behaviour script="scripts/lever.luau"/>
    <entity name="handle" prefab="Thing">
      <Transform translation="0 0.8 0" rotation="0.3 0 0 0.954"/><Model mesh="handle"/>
    </entity>
  </entity>

  <entity name="nest">
    <Label/><Behaviour script="scripts/nest.luau"/>
    <Spawner clearance="14">
      <area><Box min="-19 0 -17" max="19 0 19"/></area>
      <waves>
        <item what="Rat" count="12" interval="0.1"><next><After>8</After></next></item>
        <item what="Ghoul" count="10" interval="0.3"/>
        <item what="Horde" count="24" interval="0.3"/>
        <item what="Ogre" count="2"/>
      </waves>
    </Spawner>
  </entity>
</scene>
