<scene>
  <include file="panels.xml"/>

  <prefab name="Line" extends="Text"><Transform scale="4 4 1"/></prefab>

  <entity name="card" prefab="Patch"><Transform translation="0 0 -50" scale="520 440 1"/><Model color="#1c1830"/></entity>
  <entity name="rim" prefab="Patch"><Transform translation="0 0 -51" scale="528 448 1"/><Model color="#8a869a"/></entity>
  <entity name="title" prefab="Text"><Transform translation="0 160 0" scale="8 8 1"/><Label text="Paused" color="#ffd040"/></entity>
  <entity name="choices">
    <entity prefab="Line"><Transform translation="0 80 0"/><Label text="Resume"/><Order>Pause</Order></entity>
    <entity prefab="Line"><Transform translation="0 30 0"/><Label text="Save - F5"/><Order>Save</Order></entity>
    <entity prefab="Line"><Transform translation="0 -20 0"/><Label text="Load - F9"/><Order>Load</Order></entity>
    <entity prefab="Line"><Transform translation="0 -70 0"/><Label text="Rewind - R"/><Order>Rewind</Order></entity>
    <entity prefab="Line"><Transform translation="0 -120 0"/><Label text="Quit"/><Order>Quit</Order></entity>
  </entity>
  <entity name="help" prefab="Text"><Transform translation="0 -185 0" scale="2 2 1"/><Label text="Up, down: choose   Enter: do it" color="#a8a4c0"/></entity>
  <entity name="cursor">
    <Transform/>
    <entity name="coin"><Transform translation="-170 -32 0" scale="50 50 50"/><Model mesh="coin" material="unlit"/><Spin>4</Spin></entity>
  </entity>
</scene>
