//! Cameras, batching and a wgpu back end.
