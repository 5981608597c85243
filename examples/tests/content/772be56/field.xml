<!-- The battle beyond the town's fence: a space of its own, which no hero can enter. -->
<scene>
  <include file="creatures.xml"/>

  <entity name="level"><Level file="field.glb"/></entity>
  <entity name="knights">
    <Behaviour script="scripts/nest.luau"/>
    <Spawner>
      <area><Box min="-2 0 -38" max="2 0 -20"/></area>
      <waves><item what="Knight" count="24" interval="0.1"/></waves>
    </Spawner>
  </entity>
  <entity name="raiders">
    <Behaviour script="scripts/nest.luau"/>
    <Spawner>
      <area><Box min="17 0 -38" max="21 0 -20"/></area>
      <waves><item what="Raider" count="28" interval="0.1"/></waves>
    </Spawner>
  </entity>
</scene>
