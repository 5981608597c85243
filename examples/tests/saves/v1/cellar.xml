<scene format="1">
  <component name="Age"><field name="steps" type="int"/></component>
  <prefab name="Rat">
    <Transform/>
    <Bounds/>
    <Age/>
    <Collider><shape><Sphere>1</Sphere></shape></Collider>
    <Model mesh="sphere" material="unlit" color="#804020"/>
    <Behaviour script="rat.luau"/>
  </prefab>

  <entity name="house">
    <Transform translation="1 2 3"/>
    <Nested/>
    <entity name="door"><Transform translation="0 0 4"/></entity>
  </entity>
  <entity name="player">
    <Transform translation="50 0 50"/>
    <Locator/>
    <SpawnBlocker field_of_view="2"/>
  </entity>
  <entity name="nest">
    <Spawner>
      <area><Locators from="/house" to="/player"/></area>
      <waves><item what="Rat" count="20" interval="1"><next><After>10</After></next></item></waves>
    </Spawner>
  </entity>
</scene>
