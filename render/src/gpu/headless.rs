//! A Vulkan instance for a Linux machine with no desktop session.
//!
//! wgpu always enables `VK_KHR_wayland_surface`. Mesa's device selection layer then tries to connect to a
//! compositor, and without `XDG_RUNTIME_DIR` libwayland prints a line that starts with `error:`.
#![allow(unsafe_code)]

use std::path::Path;

use wgpu::hal::{self, vulkan};

/// Whether looking for a Wayland compositor would print an error.
pub(super) fn lacks_runtime_dir() -> bool {
    std::env::var_os("XDG_RUNTIME_DIR").is_none_or(|folder| !Path::new(&folder).is_absolute())
}

/// An instance with only the Vulkan back end, which never looks for Wayland. It must not be used for surfaces.
pub(super) fn vulkan_instance(settings: &wgpu::InstanceDescriptor) -> Option<wgpu::Instance> {
    let descriptor = hal::InstanceDescriptor {
        name: "wgpu",
        flags: settings.flags,
        memory_budget_thresholds: settings.memory_budget_thresholds,
        backend_options: settings.backend_options.clone(),
        telemetry: None,
        display: None,
    };
    let without_wayland: Box<vulkan::CreateInstanceCallback<'_>> =
        Box::new(|args| args.extensions.retain(|&name| name != c"VK_KHR_wayland_surface"));
    // SAFETY: wgpu-hal asks a callback to remove no extension, since it may call that extension's functions. In
    // version 30 it records the list as the callback leaves it, and uses this extension only to create a Wayland
    // surface, after finding it in that list. So the instance is the one that a driver without Wayland support
    // gives. Check this again when wgpu is upgraded.
    let raw = unsafe { vulkan::Instance::init_with_callback(&descriptor, Some(without_wayland)) };
    let raw = raw.ok()?;
    // SAFETY: the instance was just created, and nothing else owns it.
    Some(unsafe { wgpu::Instance::from_hal::<hal::api::Vulkan>(raw) })
}
