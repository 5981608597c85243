//! Frustum culling with flat, octree and portal scenes.
