<!-- What the HUD and the menu are made of. -->
<scene>
  <include file="things.xml"/>

  <prefab name="Text"><Transform scale="2.5 2.5 1"/><Label color="#f0ecff"/></prefab>
  <prefab name="Patch"><Transform/><Model mesh="quad" material="unlit" color="#0c0a16"/></prefab>
</scene>
