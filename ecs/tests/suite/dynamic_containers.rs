//! A boxed struct of another language that has a container, as tools reach it by name. `capi/tests` has the rest.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::mem::offset_of;
use std::sync::Arc;

use spaces_ecs::dynamic::{self, Container, ContainerAccess, Contents, FieldType, StructType};
use spaces_ecs::{AnyComponent, Space, Value};

#[derive(Default)]
struct Route {
    stops: Vec<u32>,
    laps: u8,
    /// The type's description lists no field for this.
    cache: u8,
}

struct Stops;

// SAFETY: each function is given a `Vec<u32>`, and gives pointers to its items.
unsafe impl ContainerAccess for Stops {
    unsafe fn text(&self, _: *const u8) -> Result<*const [u8], String> {
        Err("it is a list".into())
    }

    unsafe fn set_text(&self, _: *mut u8, _: &str) -> Result<(), String> {
        Err("it is a list".into())
    }

    unsafe fn items(&self, container: *const u8) -> Result<Vec<*mut u8>, String> {
        // SAFETY: see above.
        let stops = unsafe { &*container.cast::<Vec<u32>>() };
        Ok(stops.iter().map(|stop| std::ptr::from_ref(stop).cast_mut().cast()).collect())
    }

    unsafe fn retain(&self, _: *mut u8, _: &[bool]) -> Result<(), String> {
        Err("it holds no handles".into())
    }

    unsafe fn fill(
        &self,
        container: *mut u8,
        read: &mut dyn FnMut(*mut u8, *mut u8) -> bool,
    ) -> Result<(), String> {
        let next = || {
            let mut stop = 0_u32;
            read((&raw mut stop).cast(), std::ptr::null_mut()).then_some(stop)
        };
        // SAFETY: see above.
        unsafe { *container.cast::<Vec<u32>>() = std::iter::from_fn(next).collect() };
        Ok(())
    }
}

#[test]
fn a_patch_changes_a_boxed_struct_in_place_and_keeps_what_is_in_no_field() {
    // SAFETY: the description is that of `Route`, and each value is a `Box` of one.
    let ty = unsafe {
        let stops =
            Container::new(size_of::<Vec<u32>>(), Contents::List(FieldType::U32), Arc::new(Stops));
        StructType::new("Route", Layout::new::<Route>())
            .field("stops", offset_of!(Route, stops), FieldType::Container(stops.into()))
            .field("laps", offset_of!(Route, laps), FieldType::U8)
            .on_default(|to, count| {
                (0..count).for_each(|row| to.cast::<Box<Route>>().add(row).write(Box::default()))
            })
            .on_drop(|values, count| {
                std::ptr::slice_from_raw_parts_mut(values.cast::<Box<Route>>(), count)
                    .drop_in_place()
            })
            .boxed()
    };
    let (ty, mut space) = (ty.define().unwrap(), Space::new("town"));
    let first = AnyComponent::from_value(ty, &Value::from_fields([("laps", 2.into())])).unwrap();
    let bus = dynamic::spawn_one(&mut space, vec![first]).unwrap();
    // SAFETY: the value is a pointer to a `Route`, which stays where it is.
    let route =
        unsafe { dynamic::get_mut(&mut space, bus, ty).unwrap().cast::<*mut Route>().read() };
    // SAFETY: as above.
    unsafe { (*route).cache = 7 };

    let stops = |stops: Value| Value::from_fields([("stops", stops)]);
    space.patch(bus, ty, &stops(Value::of(&vec![4, 5]).unwrap())).unwrap();
    assert!(space.patch(bus, ty, &stops(Value::of(&vec![6, -1]).unwrap())).is_err());
    // SAFETY: as above.
    let Route { stops, laps, cache } = unsafe { &*route };
    assert_eq!((&stops[..], *laps, *cache), (&[4, 5][..], 2, 7));
}
