<!-- The screen is at least 1280 by 720 units around the origin. A letter is 6 units times its scale. -->
<scene>
  <include file="panels.xml"/>

  <prefab name="Panel">
    <Transform/>
    <entity name="place" prefab="Text"><Transform translation="0 312 0" scale="4 4 1"/></entity>
    <entity name="goal" prefab="Text"><Transform translation="0 347 0" scale="2 2 1"/></entity>
    <entity name="wave" prefab="Text"><Transform translation="0 280 0" scale="3 3 1"/><Label color="#ff8868"/></entity>
    <entity name="frame" prefab="Patch"><Transform translation="-90 -316 -1" scale="288 24 1"/></entity>
    <entity name="health">
      <Transform translation="-230 -316 0"/>
      <entity name="bar" prefab="Patch"><Transform translation="140 0 0" scale="280 16 1"/><Model color="#e84858"/></entity>
    </entity>
    <entity name="gold" prefab="Text"><Transform translation="160 -316 0" scale="3 3 1"/><Label color="#ffd040"/></entity>
    <entity name="keys" prefab="Text"><Transform translation="0 -349 0" scale="2 2 1"/></entity>
  </prefab>

  <entity name="left" prefab="Panel"><entity name="keys"><Label text="WASD: walk   Space: fire   Esc: menu"/></entity></entity>
  <entity name="right" prefab="Panel"><entity name="keys"><Label text="Arrows: walk   Enter: fire"/></entity></entity>
  <entity name="divider" prefab="Patch"><Transform translation="0 0 -2" scale="6 10000 1"/></entity>
  <entity name="top" prefab="Patch"><Transform translation="0 347 -2" scale="10000 28 1"/></entity>
  <entity name="bottom" prefab="Patch"><Transform translation="0 -349 -2" scale="10000 22 1"/></entity>
  <entity name="notice" prefab="Text"><Transform translation="0 -256 0" scale="4 4 1"/><Label color="#90ffd0"/></entity>
</scene>
