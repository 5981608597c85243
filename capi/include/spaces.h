// Spaces: an entity component system for many separate worlds. cbindgen makes this file from capi/src.
//
// Errors. A function that can fail returns an sp_status, and sp_error_message says why it failed. A failed call has
// changed nothing, unless the status is SP_PROBLEMS, SP_PANIC or that of your own callback. A "problem" is a failure
// that does not stop the call, such as that of one system: the call finishes and returns SP_PROBLEMS. A null
// pointer, a handle that is dead or of another space, a wrong size and a call at the wrong time are errors. The
// library cannot check that a pointer which is not null points to as much memory as you say.
//
// Ownership. Spaces, queries, schedules and batchers are handles, which you destroy. Zero is never a valid handle.
// The library copies whatever else you pass in before the call returns, apart from `user` pointers. You never free
// its memory. Text is UTF-8 and ends with a zero byte.
//
// Structure. A space's structure is which entities exist, and which components, names and parents they have.
// Changing it moves components in memory, so inside a query or a hook such changes must be deferred.
//
// Lists. A function with `out`, `capacity` and `count` writes up to `capacity` items, and sets `*count` to how
// many there are, which may be more. `out` may be null if `capacity` is 0.
//
// Threads. Any thread may call any function. One space may be read by many threads or changed by one; a call that
// would break this fails with SP_BUSY. Running a query that writes or has a change filter counts as changing the
// space, and so does reading events, since the space remembers what was seen. Systems, hooks, and copy and drop
// functions run on any thread, several at once, so their `user` data must be thread-safe. A callback must return: it
// may not throw or longjmp.
//
// Layers. The functions for scene files, replication, the spatial layer and drawing are in the library only if it
// was built with their layer. Calling one that was left out is a linker error.
//
// Versions. A program works with any later library that has the same SP_ABI_VERSION. Between different versions, the
// changelog lists what has changed. A struct that starts with `struct_size` may gain fields at its end: zero it, and
// set that field to its sizeof.

#ifndef SPACES_H
#define SPACES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The version of the binary interface. It is raised whenever a program that was built with the last release's header
// could fail or behave differently. The shared library's SONAME ends with it.
#define SP_ABI_VERSION 2

// A flag: changes and removals are recorded, at a cost of 16 bytes for each entity.
#define SP_TRACKED 1

// A flag: the type is stored outside the archetype, so adding or removing it is fast. Queries hand it out in chunks of
// at most 64 rows.
#define SP_SPARSE 2

// A flag for a cache that is rebuilt from other state: checksums leave it out, and forks and loads get its default.
#define SP_DERIVED 4

// A flag for a relation: the entities in its fields are its targets, and sp_get_sources finds the entities that point
// to a target. It is sparse and tracked, and can be changed only by sp_insert. When a target dies, its handle becomes
// zero. The component is removed when its last target dies.
#define SP_RELATION 8

// A flag for a relation whose source dies with its target, and is transferred to other spaces with it.
#define SP_BOUND_RELATION 16

// A flag: a space stores only a pointer to the struct, so the struct never moves and may point into itself. In
// sp_type_desc, `size`, `alignment` and `fields` describe the struct. Everywhere else, including the copy and drop
// functions, a value is the pointer.
#define SP_BOXED 32

// A flag for a type that a binding defines automatically on first use. If a type with the same `key` exists, that type
// is returned. Otherwise a number is added to the name if that is needed to make it unique.
#define SP_IMPLICIT 64

// A flag for a type whose values sp_lookup finds. Its fields are flags, integers and text, or arrays and structs of
// those. It is tracked, and changes only by sp_insert, so its index is never stale.
#define SP_INDEXED 1024

// A list of types that has been checked by sp_plan_spawn.
typedef struct sp_spawn_plan sp_spawn_plan;

// SP_OK, or the kind of error. Later versions may have more kinds.
typedef int32_t sp_status;

// Frees the data behind a `user` pointer.
typedef void (*sp_release_fn)(void *user);

// Runs one of the library's jobs. Call it exactly once, on any thread, with the `job` pointer that came with it.
typedef void (*sp_job_fn)(void *job);

// Queues a job with your job system. It need not wait for the job, and neither does the library.
typedef void (*sp_submit_fn)(sp_job_fn run, void *job, void *user);

// What a field holds.
typedef uint32_t sp_kind;

// A type of component, resource or event. It is valid in every space, for as long as the process lives.
typedef uint32_t sp_type;

// One member of a struct. SP_FIELD and SP_ARRAY fill it in.
typedef struct sp_field {
  // The field's name. To match a Rust tuple struct, make it null in all fields.
  const char *name;
  // Its offsetof.
  size_t offset;
  // Its sizeof: that of the whole array, if it is one.
  size_t size;
  // The kind of the field, or of its elements if it is an array.
  sp_kind kind;
  // For SP_STRUCT and SP_CONTAINER, the type of the struct or container.
  sp_type inner;
  // How many elements it has, or 0 if it is no array.
  size_t count;
} sp_field;

// Makes `count` values at `to` copies of those at `from`. Their bytes have been copied already.
typedef void (*sp_copy_fn)(void *to, const void *from, size_t count, void *user);

// Frees what `count` values own. It is also called on default values.
typedef void (*sp_drop_fn)(void *values, size_t count, void *user);

// Makes `count` values at `to`: copies of those at `from`, or defaults if that is null. If it fails, it leaves none,
// and the call that needed them returns SP_PANIC.
typedef sp_status (*sp_make_fn)(void *to, const void *from, size_t count, void *user);

// Describes a C struct to sp_type_define.
//
// Checksums and saves see only its fields, and match them by name, also with those of a Rust struct. Bytes that
// are in no field, beyond padding, are an error: list them as SP_SKIPPED. A type that has a size and no fields cannot be
// saved or compared, unless it is SP_DERIVED. Values are moved by memcpy, so none may point into itself unless it is
// SP_BOXED.
typedef struct sp_type_desc {
  // sizeof(sp_type_desc).
  size_t struct_size;
  // The name under which it is saved.
  const char *name;
  // Its sizeof, or 0 for a marker.
  size_t size;
  // Its alignof. With 0, that is the largest power of two up to 64 that divides the size.
  size_t alignment;
  // The struct's members, up to 256.
  const struct sp_field *fields;
  // The length of `fields`.
  size_t field_count;
  // The default value, which must own nothing, or null for all zeros.
  const void *default_value;
  // Makes deep copies for forks and restores, if the type owns memory. With `drop` but no `copy`, a space that has
  // the type cannot fork.
  sp_copy_fn copy;
  // The destructor, if the type owns memory. A value that is passed to a call that succeeds then belongs to the
  // library.
  sp_drop_fn drop;
  // Passed to the type's functions. It must stay valid as long as any value of the type exists.
  void *user;
  // Flags such as SP_TRACKED, combined with `|`, or 0.
  uint32_t flags;
  // Must be zero.
  uint32_t reserved;
  // In place of `default_value`, for a type whose default owns something.
  sp_make_fn make_default;
  // In place of `copy`, for a copy that can fail.
  sp_make_fn make_copy;
  // Identifies the shared library that has these functions, or is null: see sp_unload.
  void *owner;
  // Null, or the type's name in its own programming language. A definition with SP_IMPLICIT finds the type by this
  // key.
  const char *key;
} sp_type_desc;

// What kind of container a type is.
typedef uint32_t sp_shape;

// Fills in a new item, or the key and the value of a new map entry. It returns false if there are no more, and then
// that item must not be added.
typedef bool (*sp_read_item_fn)(void *item, void *value, void *context);

// The functions of a container. A string needs `length`, `items` and `set_text`, and the others all but `set_text`.
typedef struct sp_container_functions {
  // How many items or entries it has, or bytes if it is a string.
  size_t (*length)(const void *container);
  // Writes a pointer to each item, to each key and then its value, or to the first byte of a string.
  void (*items)(const void *container, const void **out);
  // Drops the items or entries whose flags are false.
  sp_status (*retain)(void *container, const bool *stays);
  // Empties the container. Then it repeatedly makes a default item, passes it to `read` with `context`, and adds it,
  // until `read` returns false.
  sp_status (*fill)(void *container, sp_read_item_fn read, void *context);
  // Replaces a string's text, which need not end with a zero.
  sp_status (*set_text)(void *container, const char *text, size_t length);
} sp_container_functions;

// Describes a container type, such as a list or a map, for use as a field. The functions of the struct that has the
// field construct, copy and drop the container.
typedef struct sp_container_desc {
  // sizeof(sp_container_desc).
  size_t struct_size;
  // A name that distinguishes it from other containers of the same shape, size and parts. It is never saved.
  const char *name;
  // What kind it is.
  sp_shape shape;
  // Must be zero.
  uint32_t reserved;
  // Its sizeof.
  size_t size;
  // Its alignof.
  size_t alignment;
  // The types of its items: for a map, the key and the value. The names of these fields are ignored.
  const struct sp_field *parts;
  // The length of `parts`.
  size_t part_count;
  // Identifies the shared library that has the functions, or is null: see sp_unload.
  void *owner;
  // The functions that access its contents. The library copies this struct.
  const struct sp_container_functions *functions;
} sp_container_desc;

// A space: one world of entities. It is made by sp_space_create, sp_fork or sp_load.
typedef struct sp_space {
  // Opaque. Equal handles have equal ids.
  uint64_t id;
} sp_space;

// A space's clock.
typedef struct sp_time {
  // How many steps have begun.
  uint64_t step;
  // The total length of those steps, in seconds.
  double elapsed;
  // The length of the latest step, in seconds.
  float delta;
} sp_time;

// One value of a type or, for sp_spawn_batch, an array of them. SP_VALUE fills it in.
typedef struct sp_value {
  // The type of the value.
  sp_type type;
  // The sizeof of one value, to be checked against the type's.
  size_t size;
  // The value, or null for the type's default. With null, `size` is ignored.
  const void *data;
} sp_value;

// An entity's handle, which knows its space. All zeros is no entity. Once the entity is gone, the handle gives an
// error and never reaches another. It means nothing in another process, or in a space that was loaded.
typedef struct sp_entity {
  // Opaque. Within one space, it tells entities apart and is the same in every run.
  uint64_t id;
  // Opaque.
  uint64_t space;
} sp_entity;

// A callback that works on a whole space. Any status but SP_OK is reported as a problem.
typedef sp_status (*sp_space_fn)(struct sp_space space, void *user);

// An entity for one variable of a text query.
typedef struct sp_binding {
  // The variable's name, without `$`.
  const char *variable;
  // Its entity.
  struct sp_entity entity;
} sp_binding;

// Why a hook is called. Later versions may have more causes.
typedef uint32_t sp_cause;

// A hook. It may read and write values, and must defer changes of structure. If the hook or its deferred work fails,
// the call that triggered it still does its work, and returns SP_PROBLEMS.
typedef sp_status (*sp_hook_fn)(struct sp_space space, struct sp_entity entity, sp_cause cause, void *user);

// A hook whose `user` data the library owns.
typedef struct sp_hook_desc {
  // sizeof(sp_hook_desc).
  size_t struct_size;
  // The type of component.
  sp_type type;
  // True for a hook as in sp_on_remove, and false for one as in sp_on_add.
  bool on_remove;
  // The function.
  sp_hook_fn hook;
  // Passed to `hook` and `release`.
  void *user;
  // Called once the space and all its forks are gone, or at once if the hook is refused. It may be null.
  sp_release_fn release;
  // Identifies the shared library that has these functions, or is null: see sp_unload.
  void *owner;
} sp_hook_desc;

// A run of entities that match a query and are stored side by side. The library owns the chunk and its columns, which
// are valid until the callback returns. Later versions may add fields at its end.
typedef struct sp_chunk {
  // The space that the entities are in.
  struct sp_space space;
  // The number of entities, which is at least one.
  size_t count;
  // For each term, an array of `count` values, or null for a filter. A column that may be written overlaps no other.
  void *const *columns;
  // The length of the space's latest step, in seconds.
  float delta;
  // Opaque: where the entities are.
  size_t place[2];
  // Each row's entity index. This and the next three fields let a loop build handles without calling
  // sp_chunk_entity: an entity's `id` is `(uint64_t)index << 16 | generation`.
  const uint32_t *indices;
  // The generation of an index is `generations[index * generation_stride]`.
  const uint16_t *generations;
  // See `generations`.
  size_t generation_stride;
  // The `space` of every entity.
  uint64_t entity_space;
} sp_chunk;

// What a query does with one type.
typedef uint32_t sp_usage;

// One of a query's terms, of which it has up to 32.
typedef struct sp_term {
  // The type.
  sp_type type;
  // How the query uses the type.
  sp_usage usage;
  // For a term with a column, the sizeof of your struct, which is checked against the type's size.
  size_t size;
} sp_term;

// A query, which can run in any space.
typedef struct sp_query {
  // Opaque.
  uint64_t id;
} sp_query;

// The callback of a query, called for each chunk. It may read and write values and run other queries, and must defer
// changes of structure. Any status but SP_OK stops the query, and its next run then sees the same changes again.
typedef sp_status (*sp_chunk_fn)(const struct sp_chunk *chunk, void *user);

// An ordered list of systems, which can run on any number of spaces.
typedef struct sp_schedule {
  // Opaque.
  uint64_t id;
} sp_schedule;

// Describes a system. Set either `each`, or `run` with no terms. Keep a system's state in the space, so that it is
// forked and saved.
typedef struct sp_system_desc {
  // sizeof(sp_system_desc).
  size_t struct_size;
  // The system's name, which is used in messages and as the name of its query. It must be unique in the schedule.
  const char *name;
  // The terms of its query.
  const struct sp_term *terms;
  // The length of `terms`.
  size_t term_count;
  // Called for each chunk. What it defers is done before the next system starts.
  sp_chunk_fn each;
  // Called once for each space. It may make any call on that space, including changes of structure.
  sp_space_fn run;
  // Passed to `each` or `run`. It must stay valid as long as the schedule exists.
  void *user;
} sp_system_desc;

// Receives the next bytes of a save or a packet. They are valid only until the callback returns.
typedef sp_status (*sp_write_fn)(const void *bytes, size_t size, void *user);

// The chunks of an open query. The library owns them, and they are valid until sp_query_close.
typedef struct sp_view {
  // A pointer to each chunk.
  const struct sp_chunk *const *chunks;
  // The length of `chunks`.
  size_t count;
  // Opaque.
  uint64_t id;
} sp_view;

// Converts a value from one version of its type to the next. `after` starts as its type's default. The library owns
// both values. Any status but SP_OK fails the load.
typedef sp_status (*sp_migrate_fn)(const void *before, void *after, void *user);

// How a type is used in a protocol.
typedef uint32_t sp_role;

// One type of a protocol.
typedef struct sp_protocol_item {
  // The type.
  sp_type type;
  // How it is used.
  sp_role role;
} sp_protocol_item;

// A field whose floats are sent as whole multiples of a step, which takes fewer bytes.
typedef struct sp_quantised {
  // One of the protocol's types.
  sp_type type;
  // Such as "translation" or "body.speed", or "" for the whole value.
  const char *field;
  // The step.
  double step;
} sp_quantised;

// The types that a server and its clients exchange. Both sides must create the same protocol. It needs the layer
// `replication`.
typedef struct sp_protocol {
  // Opaque.
  uint64_t id;
} sp_protocol;

// The server's end of one client's connection. In each step, call sp_feed_receive, sp_serve and sp_feed_packets.
typedef struct sp_feed {
  // Opaque.
  uint64_t id;
} sp_feed;

// The client's end of its connection. In each step, call sp_replica_receive, sp_replica_apply and sp_replica_packets.
typedef struct sp_replica {
  // Opaque.
  uint64_t id;
} sp_replica;

// A folder of scene files, and the prefabs that they define. It needs the layer `scenes`.
typedef struct sp_content {
  // Opaque.
  uint64_t id;
} sp_content;

// A point or a direction.
typedef struct sp_vec3 {
  float x;
  float y;
  float z;
} sp_vec3;

// A placement in the world: the columns of a 3 by 4 matrix. If you pass one whose axes are all zero, it only
// translates.
typedef struct sp_affine {
  // Where the X, Y and Z axes point, scale included.
  struct sp_vec3 axes[3];
  // Where the origin is.
  struct sp_vec3 translation;
} sp_affine;

// A right-handed camera.
typedef struct sp_camera {
  // sizeof(sp_camera).
  size_t struct_size;
  // Where it stands.
  struct sp_vec3 eye;
  // A point that it looks at.
  struct sp_vec3 target;
  // Roughly where the top of the view is. All zeros is +Y.
  struct sp_vec3 up;
  // The angle from the bottom of the view to its top, in radians, or 0 for an orthographic camera.
  float fov_y;
  // For an orthographic camera, the height of the view.
  float height;
  // The view's width over its height.
  float aspect;
  // The distance to the near plane.
  float near_plane;
  // The distance to the far plane. In perspective, 0 is none.
  float far_plane;
} sp_camera;

// An axis-aligned box.
typedef struct sp_box {
  // Its lowest corner.
  struct sp_vec3 min;
  // Its highest corner.
  struct sp_vec3 max;
} sp_box;

// An entity's box that a ray has hit.
typedef struct sp_hit {
  // The entity.
  struct sp_entity entity;
  // How far along the ray the box begins, in multiples of the direction's length.
  float distance;
} sp_hit;

// What kind of solid a shape is.
typedef uint32_t sp_solid_kind;

// A shape, in its entity's own coordinates.
typedef struct sp_solid {
  // The kind of shape, which decides which of the other members are used.
  sp_solid_kind kind;
  // For a sphere or a capsule.
  float radius;
  // For a capsule, the length of its cylinder.
  float length;
  // For a box.
  struct sp_box bounds;
} sp_solid;

// A collider. Two colliders collide unless one ignores all the layers of the other.
typedef struct sp_collider {
  // The collider's shape.
  struct sp_solid shape;
  // A bit for each layer that it is on. With 0 it is on the first.
  uint32_t layers;
  // A bit for each layer that it passes through.
  uint32_t ignored_layers;
} sp_collider;

// Two colliders that have started or stopped touching. Either may have died since.
typedef struct sp_contact {
  // One entity.
  struct sp_entity a;
  // The other.
  struct sp_entity b;
  // Whether they touch.
  bool touching;
} sp_contact;

// When and where a swept collider met another.
typedef struct sp_impact {
  // One entity.
  struct sp_entity a;
  // The other.
  struct sp_entity b;
  // The time of impact, from 0 at the previous sp_detect_collisions to 1 at the latest.
  float time;
  // Where they touched, in the world.
  struct sp_vec3 point;
  // The unit vector that points out of `b`, towards `a`.
  struct sp_vec3 normal;
} sp_impact;

// A wall of a room.
typedef struct sp_plane {
  // Any point on it.
  struct sp_vec3 point;
  // A direction that points straight into the room.
  struct sp_vec3 normal;
} sp_plane;

// A ray cast or a shape cast: a point or a shape that moves along a straight line. With no motion, it hits what it
// overlaps.
//
// A cast normally sees the colliders as they are now. Inside a query or a hook, the library cannot update its copy of
// them. If a collider may have changed, a cast there sees them as of this step's sp_update_colliders, and fails if
// there was no such call.
typedef struct sp_cast {
  // sizeof(sp_cast).
  size_t struct_size;
  // The shape that moves. All zeros is a point.
  struct sp_solid shape;
  // Where it starts.
  struct sp_vec3 origin;
  // The shape's rotation, as a quaternion. All zeros is no rotation.
  float rotation[4];
  // The vector from its start to its end.
  struct sp_vec3 motion;
  // A bit for each layer that it passes through.
  uint32_t ignored_layers;
  // Entities that it passes through, such as the one that it starts in.
  const struct sp_entity *ignored;
  // The length of `ignored`.
  size_t ignored_count;
} sp_cast;

// Where a cast meets a collider. One that starts inside hits at distance 0.
typedef struct sp_cast_hit {
  // The entity that was hit.
  struct sp_entity entity;
  // How far the cast has gone, in world units.
  float distance;
  // Where on the collider's surface the two touch.
  struct sp_vec3 point;
  // The unit vector that points out of the collider there.
  struct sp_vec3 normal;
  // For a cast that starts inside the collider, the distance along the normal that gets it out. Otherwise 0.
  float depth;
} sp_cast_hit;

// Culls spaces and sorts what is visible into a draw list. Keep one for each view.
typedef struct sp_batcher {
  // Opaque.
  uint64_t id;
} sp_batcher;

// A level of detail: a mesh that replaces another when that is small on screen.
typedef struct sp_level {
  // The name that it was declared with.
  const char *mesh;
  // This level is used when the diagonal of the original mesh's box is less than this fraction of the view's height.
  float below;
} sp_level;

// One instanced draw call.
typedef struct sp_draw {
  // The number that the mesh was declared with.
  uint32_t mesh;
  // The number that the material was declared with.
  uint32_t material;
  // The position of its first instance in the list's `instances`.
  uint32_t first_instance;
  // The number of its instances.
  uint32_t instance_count;
  // Whether they are mirror images, whose front faces wind clockwise.
  bool mirrored;
} sp_draw;

// One object, laid out for a GPU instance buffer: 52 bytes.
typedef struct sp_instance {
  // From the mesh to the world.
  struct sp_affine world;
  // Red, green, blue and alpha, in sRGB.
  uint8_t color[4];
} sp_instance;

// A draw list. The batcher owns the arrays, which are valid until it is next used or is destroyed. Any thread may read
// them.
typedef struct sp_draw_list {
  // The draw calls: opaque ones grouped by material and mesh, then translucent ones from back to front.
  const struct sp_draw *draws;
  // The length of `draws`.
  size_t draw_count;
  // The instances of all the draws.
  const struct sp_instance *instances;
  // The length of `instances`.
  size_t instance_count;
} sp_draw_list;

// A lamp at an entity's place.
typedef struct sp_light {
  // As 0xRRGGBBAA, in sRGB.
  uint32_t color;
  // How bright it is one unit away.
  float intensity;
  // The distance at which it has faded to nothing.
  float range;
  // For a spot, the angle from the entity's -Z at which it starts to fade, in radians.
  float inner_angle;
  // The angle at which a spot is gone, or 0 for a light that shines in every direction.
  float outer_angle;
} sp_light;

// A lamp in the world.
typedef struct sp_placed_light {
  // The lamp, with its range in the world's units.
  struct sp_light light;
  // Where it is.
  struct sp_vec3 position;
  // The unit vector along which a spot shines.
  struct sp_vec3 direction;
} sp_placed_light;

// A draw list, with the lights that may shine on it. Its arrays are valid as long as those of the draw list.
typedef struct sp_stage {
  // What to draw.
  struct sp_draw_list list;
  // The lights that reach the view.
  const struct sp_placed_light *lights;
  // The length of `lights`.
  size_t light_count;
} sp_stage;

// A set of named skeletons and clips. It needs the layer `drawing`.
typedef struct sp_animations {
  // Opaque.
  uint64_t id;
} sp_animations;

// Where an entity is, relative to its parent: scaled, then rotated, then moved.
//
// It is enough to set the translation. The library replaces a rotation of all zeros with no rotation, and in that case
// also a scale of all zeros with 1. It does the same for a transform that you write in place, by the next call that
// uses it.
typedef struct sp_transform {
  // Its position.
  struct sp_vec3 translation;
  // Unused.
  float pad0;
  // A quaternion as x, y, z and w, of any length but zero.
  float rotation[4];
  // Its size along each of its own axes.
  struct sp_vec3 scale;
  // Unused.
  float pad1;
} sp_transform;

// One joint of a skeleton.
typedef struct sp_joint {
  // The name by which clips, masks and sockets refer to the joint.
  const char *name;
  // The index of its parent, which must come before it, or -1 for a root.
  int32_t parent;
  // Where it is, relative to its parent, when no clip moves it.
  struct sp_transform rest;
} sp_joint;

// The property of a joint that a channel animates.
typedef uint32_t sp_property;

// How a channel gets from one key to the next, as glTF defines it.
typedef uint32_t sp_interpolation;

// The keys of one property of one joint.
typedef struct sp_channel {
  // The joint's name.
  const char *joint;
  // What it changes.
  sp_property property;
  // What happens between the keys.
  sp_interpolation interpolation;
  // The time of each key in seconds, in ascending order.
  const float *times;
  // How many keys there are.
  size_t key_count;
  // The numbers of all values, one key after another.
  const float *values;
  // How many numbers there are.
  size_t value_count;
} sp_channel;

// A named moment in a clip, such as a footstep. sp_read_marks reports it when a character passes it.
typedef struct sp_clip_mark {
  // Its name.
  const char *name;
  // Its time in the clip, in seconds.
  float time;
} sp_clip_mark;

// An animation layer: a clip, and how to play it.
typedef struct sp_layer {
  // sizeof(sp_layer).
  size_t struct_size;
  // The clip's name.
  const char *clip;
  // Null, or the name of a joint. The layer then moves only that joint and its descendants.
  const char *mask;
  // The seconds into the clip at which it starts.
  float time;
  // The playback speed. 0 means 1.
  float speed;
  // The layer's weight in a blend. 0 means 1.
  float weight;
  // If it plays once, the seconds in which it then fades away, or 0 to hold its last pose.
  float fade_out;
  // Whether it stops at its end, and does not loop.
  bool once;
  // Whether its change since its first moment is added to the layers below.
  bool additive;
} sp_layer;

// An animation event: a character has passed a mark, or reached the end of a clip. The strings are valid until the
// process ends.
typedef struct sp_clip_event {
  // The character.
  struct sp_entity entity;
  // The clip's name.
  const char *clip;
  // The mark's name, or null for the clip's end.
  const char *mark;
} sp_clip_event;

// The call succeeded.
#define SP_OK 0

// An argument is null, has the wrong size, or cannot be used this way.
#define SP_INVALID 1

// A handle is zero, or its object has been destroyed or despawned.
#define SP_DEAD 2

// An entity belongs to another space.
#define SP_FOREIGN 3

// There is no such component, resource or name.
#define SP_NOT_FOUND 4

// The space or other object is in use by another call or another thread.
#define SP_BUSY 5

// This call is not allowed while a query or a hook is running.
#define SP_CONFLICT 6

// A save cannot be written or read.
#define SP_BAD_SAVE 7

// The work was done, but some systems, hooks, deferred commands or deliveries failed. The message has a line for each.
#define SP_PROBLEMS 8

// A callback has failed: see sp_fail.
#define SP_FAILED 9

// The library hit one of its limits, or a bug of its own. The space can still be restored or destroyed.
#define SP_PANIC 10

// The resource that holds the state of sp_random_bits. It has no C struct, but can be removed and used in filters.
#define SP_TYPE_RANDOM 5

// The component that sp_set_collider inserts. It has no C struct, but can be removed and used in filters.
#define SP_TYPE_COLLIDER 6

// The component that sp_set_swept inserts. It has no C struct.
#define SP_TYPE_SWEPT 7

// The component that sp_set_room inserts. It has no C struct.
#define SP_TYPE_ROOM 8

// The component that sp_set_portal inserts. It has no C struct.
#define SP_TYPE_PORTAL 9

// The component that sp_set_light inserts. It has no C struct.
#define SP_TYPE_LIGHT 10

// A marker that makes an entity's descendants, rooms included, a nested scene that is cheap to move as a whole.
#define SP_TYPE_NESTED 11

// A marker that a replica gives to each entity that comes from the server.
#define SP_TYPE_REPLICATED 12

// A marker that a replica gives to each replicated entity that this client owns.
#define SP_TYPE_OWNED 13

// The component that sp_set_animator inserts. It has no C struct.
#define SP_TYPE_ANIMATOR 14

// The component that sp_set_socket inserts. It has no C struct.
#define SP_TYPE_SOCKET 15

// An sp_transform. It is tracked.
#define SP_TYPE_TRANSFORM 1

// An sp_box around the entity, in its own coordinates. With a transform, it puts the entity into the index.
#define SP_TYPE_BOUNDS 2

// A marker that hides an entity from every query that does not name it, and from culling.
#define SP_TYPE_DISABLED 3

// The component that sp_set_model inserts. It has no C struct, but can be removed and used in filters.
#define SP_TYPE_MODEL 4

// A `bool`.
#define SP_BOOL 1

// A signed integer of 1, 2, 4 or 8 bytes, or an enum.
#define SP_INT 2

// An unsigned integer of 1, 2, 4 or 8 bytes.
#define SP_UINT 3

// A `float` or a `double`.
#define SP_FLOAT 4

// An sp_entity. It follows its entity through transfers and saves.
#define SP_ENTITY 5

// A `char[N]` of text that ends at its first zero, if it has one. In Rust it is a `String`.
#define SP_TEXT 6

// A struct that has been defined as a type.
#define SP_STRUCT 7

// A type from sp_container_define.
#define SP_CONTAINER 8

// Bytes that are left out on purpose. Forks copy them, but checksums and saves ignore them, and a load gives them
// their default.
#define SP_SKIPPED 9

// UTF-8 text, with no parts. In Rust it is a `String`.
#define SP_SHAPE_STRING 1

// One item or none. In Rust it is an `Option`.
#define SP_SHAPE_OPTIONAL 2

// Items in order. In Rust it is a `Vec`.
#define SP_SHAPE_LIST 3

// Sorted items, which hold no entity. In Rust it is a `BTreeSet`.
#define SP_SHAPE_ORDERED_SET 4

// Unordered items, which hold no entity. In Rust it is a `HashSet`.
#define SP_SHAPE_UNORDERED_SET 5

// Two parts: keys, which hold no entity, and values. In Rust it is a `BTreeMap` or a `HashMap`.
#define SP_SHAPE_MAP 6

// Its parts are stored inline, at their offsets, and it needs no functions. In Rust it is a tuple.
#define SP_SHAPE_TUPLE 7

// The same as its one part, and it needs no functions. It lets an array be the element of another.
#define SP_SHAPE_ALIAS 8

// The entity is spawned or despawned.
#define SP_CAUSE_LIFE 1

// The component is inserted or removed.
#define SP_CAUSE_COMPONENT 2

// sp_insert replaces the component: the remove hooks see the old value, and then the add hooks see the new one.
#define SP_CAUSE_REPLACE 3

// The entity leaves for another space, or arrives from one.
#define SP_CAUSE_TRANSFER 4

// The space is being forked, restored or loaded. The hook should change only what is derived.
#define SP_CAUSE_REBUILD 5

// Entities must have the component, and its column may be read.
#define SP_READ 1

// Entities must have the component, and its column may be written. Every visited row is marked as changed.
#define SP_WRITE 2

// As SP_READ, but the column is null for entities that lack it.
#define SP_READ_IF_PRESENT 3

// As SP_WRITE, but the column is null for entities that lack it.
#define SP_WRITE_IF_PRESENT 4

// A filter: entities must have the component.
#define SP_WITH 5

// A filter: entities must lack the component.
#define SP_WITHOUT 6

// A change filter: entities must have gained the component since a query of this name last ran in the space. The type
// must be tracked.
#define SP_ADDED 7

// As SP_ADDED, but a write counts too, unless it was the query's own.
#define SP_CHANGED 8

// As SP_WRITE, but a row of a tracked type counts as changed only if you pass it to sp_chunk_mark.
#define SP_WRITE_UNMARKED 16

// A packet was damaged in transit, or was not made by this library. Drop it, and carry on.
#define SP_BAD_PACKET 32

// The two sides have different versions of a type, so their connection cannot start.
#define SP_WRONG_VERSION 33

// A tracked component or resource that is replicated. An entity is replicated, with its parent and its name, while it
// has such a component.
#define SP_ROLE_STATE 1

// As SP_ROLE_STATE, but only the client that owns the entity gets it.
#define SP_ROLE_OWNER_STATE 2

// A message from the server, sent with sp_feed_send. It arrives once and in order, as an event in the client's space.
#define SP_ROLE_EVENT 3

// As SP_ROLE_EVENT, but it may be lost.
#define SP_ROLE_UNRELIABLE_EVENT 4

// A message from the client, sent with sp_replica_send. It arrives once and in order, at sp_feed_take.
#define SP_ROLE_REQUEST 5

// As SP_ROLE_REQUEST, but it may be lost.
#define SP_ROLE_UNRELIABLE_REQUEST 6

// The player's input for one step. A protocol has at most one such type.
#define SP_ROLE_INPUT 7

// A point, which makes a cast a ray. A collider cannot be a point.
#define SP_SOLID_POINT 0

// The shape's `bounds`, which turn and stretch with the entity.
#define SP_SOLID_BOX 1

// A ball of the shape's `radius` around the origin.
#define SP_SOLID_SPHERE 2

// A cylinder of the shape's `radius` and `length` along the Y axis, with a half ball on each end.
#define SP_SOLID_CAPSULE 3

// A value is three numbers.
#define SP_TRANSLATION 1

// A value is a quaternion.
#define SP_ROTATION 2

// A value is three numbers.
#define SP_SCALE 3

// Along a straight line, or the shorter arc.
#define SP_LINEAR 0

// Each value holds until the next key.
#define SP_STEP 1

// Each key has three values: the slope into it, its own, and the slope out of it.
#define SP_CUBIC 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The SP_ABI_VERSION of the library that is linked.
uint32_t sp_abi_version(void);

// The message of this thread's last failed call. The library owns the text. It is never null, and is valid until the
// thread's next call that returns a status.
const char *sp_error_message(void);

// Sets this thread's error message and returns SP_FAILED. A callback fails by returning that.
sp_status sp_fail(const char *message);

// As sp_fail, but it also attaches a cause, such as an exception object, which the outer caller can get with
// sp_take_cause. `kind` is a number of your choice that identifies the cause's type. If nobody takes the cause, it is
// passed to `release`. For `owner`, see sp_unload.
sp_status sp_fail_with(const char *message,
                       uint32_t kind,
                       void *cause,
                       sp_release_fn release,
                       void *owner);

// Returns the cause of this thread's last failed call, which you then own, or null if there is none of this kind. If
// the call had several problems, it is the first cause among them.
void *sp_take_cause(uint32_t kind);

// Call this before a shared library is unloaded. `owner` is the address that the library passed as `owner` elsewhere:
// any address that is unique to it, such as that of one of its variables. Its hooks are released, and never called
// again. Its types switch to the functions of another library that has defined them, or that does so later. Until then
// their values cannot be copied or saved, and those that are dropped leak. No other call may be running the library's
// code, and schedules that have its systems must be destroyed first.
void sp_unload(void *owner);

// Sets how many threads run schedules, deliver mail, update indexes and cull. With 1, all of that is done on the
// calling thread. Otherwise the calling thread waits for the library's threads. With 0, the default, there is one for
// each core. Each has twice the main thread's stack, and at least 16 MiB. A child of the operating system's `fork`
// starts new threads, provided that no call was running during the fork. Results are the same, bit for bit, at any
// count.
sp_status sp_set_threads(size_t count);

// Uses your job system in place of the library's threads, until the next sp_set_threads. Each parallel call then
// works on the calling thread and submits `threads - 1` jobs, which help it until it returns. It never waits for a
// job to start, and one that starts too late ends at once. A job must stay on its thread, so a callback may not
// switch fibers.
sp_status sp_set_job_system(size_t threads,
                            sp_submit_fn submit,
                            void *user);

// Defines a type. Defining it again with the same name, layout, fields and flags returns the same type, which keeps
// its first `default_value` and uses the latest functions. A library that has been reloaded must do that. Any other
// use of a name that is taken is an error. There can be 65,000 types.
sp_status sp_type_define(const struct sp_type_desc *desc,
                         sp_type *out);

// Finds a type by its name, or else by its key.
sp_status sp_type_find(const char *name, sp_type *out);

// Defines a container, for the `inner` of a field of kind SP_CONTAINER. The same name, shape, size and parts give
// the same one again, which then uses the latest functions.
sp_status sp_container_define(const struct sp_container_desc *desc,
                              sp_type *out);

// Makes an empty space. Its name is the address for sp_post.
sp_status sp_space_create(const char *name, struct sp_space *out);

// Destroys a space and everything in it, without calling hooks. A handle of zero is ignored.
sp_status sp_space_destroy(struct sp_space space);

// Writes the space's name, as a list of bytes that includes the terminating zero. A truncated name is terminated too.
sp_status sp_space_name(struct sp_space space,
                        char *out,
                        size_t capacity,
                        size_t *count);

// How many entities there are.
sp_status sp_space_count(struct sp_space space, size_t *out);

// Reads the space's clock.
sp_status sp_space_time(struct sp_space space, struct sp_time *out);

// Despawns every entity. The resources stay.
sp_status sp_space_clear(struct sp_space space);

// Makes a copy of a space that behaves exactly as the original would. Entity handles are valid in both. The copy has
// the original's hooks, and its add hooks are called for each component in it. The space handle that those calls get
// is valid only during the call.
sp_status sp_fork(struct sp_space space,
                  struct sp_space *out);

// As sp_fork, for a copy that is only used to restore from. It calls no hooks.
sp_status sp_snapshot(struct sp_space space, struct sp_space *out);

// Overwrites a space with the state of one of its forks or snapshots, and reuses its memory. To refresh a snapshot,
// pass it as `space` and the live space as `from`.
sp_status sp_restore(struct sp_space space,
                     struct sp_space from);

// A hash of the space's state, which is the same on any machine with this version of the library.
sp_status sp_checksum(struct sp_space space, uint64_t *out);

// Inserts a resource: a value that belongs to the space and to no entity. An earlier resource of the same type is
// dropped.
sp_status sp_resource_insert(struct sp_space space,
                             sp_type type,
                             const void *data,
                             size_t size);

// Copies a resource's bytes to `out`. This is a shallow copy: the library still owns any memory that it points to.
sp_status sp_resource_get(struct sp_space space,
                          sp_type type,
                          void *out,
                          size_t size);

// Overwrites the bytes of an existing resource. It does not drop the old value, so it can write back what
// sp_resource_get has read.
sp_status sp_resource_set(struct sp_space space, sp_type type, const void *data, size_t size);

// Drops a resource, if there is one.
sp_status sp_resource_remove(struct sp_space space, sp_type type);

// Spawns an entity with these components. `out` may be null.
sp_status sp_spawn(struct sp_space space,
                   const struct sp_value *values,
                   size_t value_count,
                   struct sp_entity *out);

// Checks a list of types once, for sp_spawn_planned. Only the `type` and `size` of each value are read. The plan is valid
// in every space for as long as the process lives. It is null if these types have no faster way than sp_spawn, or if
// there is a mistake, which sp_spawn reports.
const struct sp_spawn_plan *sp_plan_spawn(const struct sp_value *values,
                                          size_t value_count);

// As sp_spawn, but faster, for the types of a plan. `data` has a pointer to a value of each type, in the plan's order.
sp_status sp_spawn_planned(struct sp_space space,
                           const struct sp_spawn_plan *plan,
                           const void *const *data,
                           struct sp_entity *out);

// Spawns `count` entities from arrays of that many values. `out` is null, or has room for that many handles.
sp_status sp_spawn_batch(struct sp_space space,
                         const struct sp_value *arrays,
                         size_t array_count,
                         size_t count,
                         struct sp_entity *out);

// Despawns an entity and its descendants.
sp_status sp_despawn(struct sp_space space, struct sp_entity entity);

// Whether the entity is alive in this space.
sp_status sp_is_alive(struct sp_space space, struct sp_entity entity, bool *out);

// Whether a living entity has a component.
sp_status sp_has(struct sp_space space, struct sp_entity entity, sp_type type, bool *out);

// Gives an entity a component, or replaces the one that it has. With null data, that is the type's default.
// `data` must not point into the space.
sp_status sp_insert(struct sp_space space,
                    struct sp_entity entity,
                    sp_type type,
                    const void *data,
                    size_t size);

// Drops a component that an entity has.
sp_status sp_remove(struct sp_space space, struct sp_entity entity, sp_type type);

// Copies a component's bytes to `out`. This is a shallow copy: the library still owns any memory that it points to.
sp_status sp_get(struct sp_space space,
                 struct sp_entity entity,
                 sp_type type,
                 void *out,
                 size_t size);

// Overwrites the bytes of a component that an entity has. It calls no hook and does not drop the old value, so it can
// write back what sp_get has read. Unlike sp_insert, it works inside a query or a hook.
sp_status sp_set(struct sp_space space,
                 struct sp_entity entity,
                 sp_type type,
                 const void *data,
                 size_t size);

// Calls `work` as soon as the structure may change. Inside a query, that is when the outermost query on the space has
// ended. Inside a hook, it is at the end of the call that triggered the hook. Deferred work runs in order, and its
// failures are reported as problems. Anywhere else, `work` runs at once and its status is returned.
sp_status sp_defer(struct sp_space space,
                   sp_space_fn work,
                   void *user);

// Defers an sp_spawn.
sp_status sp_defer_spawn(struct sp_space space, const struct sp_value *values, size_t value_count);

// Defers an sp_despawn. It is not an error if the entity has died by then.
sp_status sp_defer_despawn(struct sp_space space, struct sp_entity entity);

// Defers an sp_insert.
sp_status sp_defer_insert(struct sp_space space,
                          struct sp_entity entity,
                          sp_type type,
                          const void *data,
                          size_t size);

// Defers an sp_remove.
sp_status sp_defer_remove(struct sp_space space, struct sp_entity entity, sp_type type);

// Makes an entity the last child of another. A parent of all zeros removes its parent. A child dies and is transferred
// with its parent, and its transform is relative to the parent's.
sp_status sp_set_parent(struct sp_space space,
                        struct sp_entity child,
                        struct sp_entity parent);

// An entity's parent, or all zeros.
sp_status sp_get_parent(struct sp_space space, struct sp_entity entity, struct sp_entity *out);

// Lists an entity's children, in order.
sp_status sp_get_children(struct sp_space space,
                          struct sp_entity entity,
                          struct sp_entity *out,
                          size_t capacity,
                          size_t *count);

// Lists the entities whose relation has this target, in an order that is the same in every run.
sp_status sp_get_sources(struct sp_space space,
                         struct sp_entity target,
                         sp_type relation,
                         struct sp_entity *out,
                         size_t capacity,
                         size_t *count);

// Lists the matches of a text query, such as "DockedAt($ship, $port), OwnedBy($port, $me)". Each match is an entity for
// each variable, in the order in which they first appear, and `count` counts entities. The variables that are
// `given` have those entities. A mistake in the text is SP_INVALID, and its message has the place.
sp_status sp_get_matches(struct sp_space space,
                         const char *query,
                         const struct sp_binding *given,
                         size_t given_count,
                         struct sp_entity *out,
                         size_t capacity,
                         size_t *count);

// Names an entity, or removes its name if `name` is null. Siblings must have different names.
sp_status sp_set_name(struct sp_space space, struct sp_entity entity, const char *name);

// Writes an entity's path: the names from its root down to it, such as "/vault/door". `*count` is set to the size of
// the whole text in bytes, including the terminating zero. Text that is truncated to `capacity` is terminated too.
sp_status sp_get_path(struct sp_space space,
                      struct sp_entity entity,
                      char *out,
                      size_t capacity,
                      size_t *count);

// Finds an entity by its path.
sp_status sp_find(struct sp_space space, const char *path, struct sp_entity *out);

// Moves an entity and its descendants to another space. Handles in their components are updated if they point to an
// entity that moves too, and otherwise become zero. `out` gets the new handle, and may be null.
sp_status sp_transfer(struct sp_space from,
                      struct sp_entity entity,
                      struct sp_space to,
                      struct sp_entity *out);

// Removes an entity and mails it to the space with this name. It arrives at the end of an sp_schedule_run that has
// both spaces, or by sp_deliver_mail. Inside a query or a hook, this call is deferred.
sp_status sp_post(struct sp_space space,
                  struct sp_entity entity,
                  const char *to);

// Delivers the entities that these spaces have posted to each other. Mail that cannot be delivered stays with its
// sender, and is reported as a problem.
sp_status sp_deliver_mail(const struct sp_space *spaces,
                          size_t count);

// Gets a read-only pointer to a component, or null if the entity is alive and lacks it. The pointer is valid until the
// space's structure changes. It holds no lock, so you must make sure that no other thread changes the space during
// this call or while you use the pointer.
sp_status sp_get_pointer(struct sp_space space,
                         struct sp_entity entity,
                         sp_type type,
                         size_t size,
                         const void **out);

// The common case of sp_get_pointer, in fewer instructions. Null does not mean that the entity lacks the component: call
// sp_get_pointer then, which handles every case and reports mistakes.
const void *sp_try_get_pointer(struct sp_space space,
                               struct sp_entity entity,
                               sp_type type,
                               size_t size);

// As sp_get_pointer, for writing. The component is marked as changed now, so write it before the space is next
// queried, copied, hashed or saved. No other thread may use the space until then.
sp_status sp_get_mut_pointer(struct sp_space space,
                             struct sp_entity entity,
                             sp_type type,
                             size_t size,
                             void **out);

// Gets a read-only pointer to a resource, or null if there is none. The pointer is valid until the resource is
// inserted or removed, or the space is restored or replaced.
sp_status sp_resource_pointer(struct sp_space space,
                              sp_type type,
                              size_t size,
                              const void **out);

// As sp_resource_pointer, for writing. The rules of sp_get_mut_pointer apply.
sp_status sp_resource_mut_pointer(struct sp_space space, sp_type type, size_t size, void **out);

// Calls `hook` whenever an entity of this space has gained a component of this type. `user` must last as long as
// the space and its forks do.
sp_status sp_on_add(struct sp_space space,
                    sp_type type,
                    sp_hook_fn hook,
                    void *user);

// As sp_on_add, but the hook is called just before an entity loses the component.
sp_status sp_on_remove(struct sp_space space, sp_type type, sp_hook_fn hook, void *user);

// As sp_on_add or sp_on_remove, for a hook that has data to free, or whose library may be unloaded.
sp_status sp_add_hook(struct sp_space space, const struct sp_hook_desc *desc);

// Sends an event. It is kept until each reader has read it, and is forked and saved with the space.
sp_status sp_send(struct sp_space space, sp_type type, const void *data, size_t size);

// Copies up to `capacity` events that the named reader has not read, oldest first, and sets `*count` to how many it
// copied. The rest are left for the next call. The copies are shallow: memory that they point to is valid until the
// step ends, the space is restored or replaced, a reader is forgotten, or another event of the type is sent.
sp_status sp_read_events(struct sp_space space,
                         sp_type type,
                         const char *reader,
                         void *out,
                         size_t size,
                         size_t capacity,
                         size_t *count);

// As sp_read_events, for the entities that have lost a tracked component. They are recorded from the first call on.
sp_status sp_read_removed(struct sp_space space,
                          sp_type type,
                          const char *reader,
                          struct sp_entity *out,
                          size_t capacity,
                          size_t *count);

// Forgets a reader or a query that will not run in this space again, so that events are no longer kept for it.
sp_status sp_forget_reader(struct sp_space space,
                           const char *reader);

// The entity in one row of a chunk, or all zeros if there is no such row.
struct sp_entity sp_chunk_entity(const struct sp_chunk *chunk, size_t row);

// Makes a query. For change filters, each space stores the time of the query's last run under its name, also in forks
// and saves. So two queries or systems with change filters need different names to run in one space, and otherwise
// running the second fails. A name can be used again once its query is destroyed, if the new query watches the same
// types.
sp_status sp_query_create(const char *name,
                          const struct sp_term *terms,
                          size_t term_count,
                          struct sp_query *out);

// Destroys a query. A handle of zero is ignored.
sp_status sp_query_destroy(struct sp_query query);

// Calls `each` on this thread for every chunk that matches, in a deterministic order. Queries on one space may be
// nested, unless one writes a type that the other has a column of and an entity could match both. A call from outside
// any callback also returns the space's unreported problems, unless it has only read.
sp_status sp_query_each(struct sp_query query,
                        struct sp_space space,
                        sp_chunk_fn each,
                        void *user);

// Makes a schedule with no systems.
sp_status sp_schedule_create(struct sp_schedule *out);

// Destroys a schedule. A handle of zero is ignored.
sp_status sp_schedule_destroy(struct sp_schedule schedule);

// Adds a system after the others.
sp_status sp_schedule_add(struct sp_schedule schedule, const struct sp_system_desc *desc);

// Runs the schedule for one step of `seconds` in each space, in parallel, and then delivers the entities that the
// spaces have posted. A system that fails is reported as a problem, and the others still run.
sp_status sp_schedule_run(struct sp_schedule schedule,
                          const struct sp_space *spaces,
                          size_t count,
                          float seconds);

// Writes a save of some spaces, piece by piece.
sp_status sp_save(const struct sp_space *spaces, size_t count, sp_write_fn write, void *user);

// Writes a save to a file atomically: after a crash, the file holds either the whole old save or the whole new one.
sp_status sp_save_file(const struct sp_space *spaces,
                       size_t count,
                       const char *path);

// Loads a save from memory, and lists the new spaces. Every type in the save must be defined already. Entities get new
// handles, so find them by path or by query. If `capacity` is too small, it creates no space, sets `*count` and fails.
sp_status sp_load(const void *bytes,
                  size_t size,
                  struct sp_space *out,
                  size_t capacity,
                  size_t *count);

// As sp_load, from a file.
sp_status sp_load_file(const char *path, struct sp_space *out, size_t capacity, size_t *count);

// As sp_load, but values of types that are not defined are kept for the next save.
sp_status sp_load_keep_unknown(const void *bytes,
                               size_t size,
                               struct sp_space *out,
                               size_t capacity,
                               size_t *count);

// As sp_load_keep_unknown, from a file.
sp_status sp_load_file_keep_unknown(const char *path, struct sp_space *out, size_t capacity, size_t *count);

// Replaces a space's state with that of a loaded space, and destroys the loaded one. The space keeps its handle, name
// and hooks. The hooks are called for every old entity as it goes, and for every new one.
sp_status sp_space_replace(struct sp_space space,
                           struct sp_space loaded);

// Lists all the chunks that sp_query_each would visit. Until the view is closed, this thread must follow the same
// rules as a query's callback. Change filters count every chunk as seen, and written columns are marked as changed in
// every chunk.
sp_status sp_query_open(struct sp_query query,
                        struct sp_space space,
                        struct sp_view *out);

// Closes a view, runs the deferred commands, and returns as sp_query_each does. Close views in the reverse order of
// opening, on the same thread and within the same callback that opened them.
sp_status sp_query_close(struct sp_view view);

// Spawns a copy of an entity and its descendants, as the last child of the same parent. The copy has no name, and its
// descendants keep theirs. Inside the copies, handles to copied entities point to the copies. `out` may be null.
sp_status sp_clone(struct sp_space space,
                   struct sp_entity entity,
                   struct sp_entity *out);

// Resets spaces to copies of `source`, in parallel. Each keeps its name, its hooks and its resources of the `kept`
// types. Neither its earlier entity handles nor those of `source` are valid in it.
sp_status sp_reset(const struct sp_space *spaces,
                   size_t count,
                   struct sp_space source,
                   const sp_type *kept,
                   size_t kept_count);

// Overwrites spaces with forks of `source`, in parallel. Each keeps its name, and its random numbers are seeded with
// the element of `seeds` at its position.
sp_status sp_fork_into(const struct sp_space *spaces,
                       size_t count,
                       struct sp_space source,
                       const uint64_t *seeds);

// Lists the entities whose component has the same fields as this value. The library does not take ownership of the
// value. The entities are in ascending order, and include disabled ones. The first look-up in a space builds its
// index.
sp_status sp_lookup(struct sp_space space,
                    sp_type type,
                    const void *data,
                    size_t size,
                    struct sp_entity *out,
                    size_t capacity,
                    size_t *count);

// Copies the components of one type from many spaces into one array, in parallel: space after space, and within each
// in query order. The copies are shallow, as with sp_get. `offsets` is null, or gets `space_count + 1` numbers: the
// position of each space's first value, and then the total.
sp_status sp_gather(const struct sp_space *spaces,
                    size_t space_count,
                    sp_type type,
                    void *out,
                    size_t size,
                    size_t capacity,
                    size_t *count,
                    size_t *offsets);

// Overwrites the components that sp_gather lists, as sp_set does. It is an error unless there are exactly `count` of
// them.
sp_status sp_scatter(const struct sp_space *spaces,
                     size_t space_count,
                     sp_type type,
                     const void *values,
                     size_t size,
                     size_t count);

// As sp_resource_get for each space, into an array of `space_count` values. Every space must have the resource.
sp_status sp_gather_resource(const struct sp_space *spaces,
                             size_t space_count,
                             sp_type type,
                             void *out,
                             size_t size);

// As sp_resource_set for each space, from an array of `space_count` values. Every space must have the resource.
sp_status sp_scatter_resource(const struct sp_space *spaces,
                              size_t space_count,
                              sp_type type,
                              const void *values,
                              size_t size);

// Marks an entity's component as changed, for change filters.
sp_status sp_mark_changed(struct sp_space space, struct sp_entity entity, sp_type type);

// As sp_mark_changed, for one row of a chunk. Use it with SP_WRITE_UNMARKED.
sp_status sp_chunk_mark(const struct sp_chunk *chunk, size_t row, sp_type type);

// Gives a type the version with which it is saved, and the names under which older saves have it. Call it before
// the type is defined. Without it the version is 0. Raise that when a field is renamed or changes its meaning; a
// field that is added or dropped needs no migration.
sp_status sp_type_history(const char *name,
                          uint32_t version,
                          const char *const *former_names,
                          size_t count);

// Registers a function that converts a saved value of a type from version `from` to the next, for every later load. A
// value that is several versions behind goes through each migration in turn. `before` and `after` are types with the
// fields of those two versions, under any names. In the last migration, `after` is the type itself. `user` must stay
// valid until another call replaces this migration.
sp_status sp_type_migration(sp_type type,
                            uint32_t from,
                            sp_type before,
                            sp_type after,
                            sp_migrate_fn migrate,
                            void *user);

// Seeds a space's random number generator. Its numbers are the same on every platform and in Rust's `Random`, and its
// state is forked and saved with the space. All spaces that were never seeded draw the same numbers.
sp_status sp_random_seed(struct sp_space space,
                         uint64_t seed);

// Draws 64 bits.
sp_status sp_random_bits(struct sp_space space, uint64_t *out);

// Draws an integer from `low` to `high`, both included.
sp_status sp_random_int(struct sp_space space, int64_t low, int64_t high, int64_t *out);

// Draws a number that is at least 0 and less than 1.
sp_status sp_random_float(struct sp_space space, float *out);

// Makes a system run before another, and moves it to just before that one if needed. A cycle of such constraints is an
// error.
sp_status sp_system_before(struct sp_schedule schedule,
                           const char *system,
                           const char *other);

// As sp_system_before, but the system runs after the other.
sp_status sp_system_after(struct sp_schedule schedule, const char *system, const char *other);

// Runs a system at a fixed rate: once for every `seconds` of a space's time, however long the steps are. Inside the
// system, sp_space_time and a chunk's `delta` show that rate's clock. A second call nests this rate inside another.
sp_status sp_system_every(struct sp_schedule schedule,
                          const char *system,
                          float seconds);

// Runs a system only in spaces that are in a given state. A state is a resource whose type has one field, an integer
// or an enum. Writing the resource requests a change of state, which happens when the next step starts or a fixed-rate
// step ends.
sp_status sp_system_in_state(struct sp_schedule schedule,
                             const char *system,
                             sp_type type,
                             int64_t value);

// Runs a system only when a space enters a state, after all sp_system_on_exit systems. Forks and saves remember the
// current state, so they do not enter it again.
sp_status sp_system_on_enter(struct sp_schedule schedule,
                             const char *system,
                             sp_type type,
                             int64_t value);

// Runs a system only when a space leaves a state.
sp_status sp_system_on_exit(struct sp_schedule schedule, const char *system, sp_type type, int64_t value);

// Sets how fast a space's clock runs, from its next step on. It is 1 at first.
sp_status sp_set_time_scale(struct sp_space space, float scale);

// Makes a protocol. `packet_size` is the most bytes in a packet, or 0 for 1,200. The feeds of one protocol share the
// work of encoding.
sp_status sp_protocol_create(const struct sp_protocol_item *items,
                             size_t item_count,
                             const struct sp_quantised *quantised,
                             size_t quantised_count,
                             size_t packet_size,
                             struct sp_protocol *out);

// Destroys a protocol. Its feeds and replicas keep working. A handle of zero is ignored.
sp_status sp_protocol_destroy(struct sp_protocol protocol);

// Makes a feed, which waits for its client's first packet and watches the whole space.
sp_status sp_feed_create(struct sp_protocol protocol, struct sp_feed *out);

// Destroys a feed. A handle of zero is ignored.
sp_status sp_feed_destroy(struct sp_feed feed);

// Sets which entities the client sees. It also sees their descendants and ancestors.
sp_status sp_feed_watch(struct sp_feed feed, const struct sp_entity *entities, size_t count);

// Lets the client see the whole space again.
sp_status sp_feed_watch_all(struct sp_feed feed);

// Sets which entities the client owns. The client always sees them, they have SP_TYPE_OWNED in its space, and its
// inputs go to them.
sp_status sp_feed_own(struct sp_feed feed,
                      const struct sp_entity *entities,
                      size_t count);

// Sets the most bytes that one update sends: at least 256, and 16,384 by default. What does not fit waits for a later
// update.
sp_status sp_feed_set_budget(struct sp_feed feed,
                             size_t bytes);

// Sets an entity's priority, which decides how often it is sent when the budget is too small for everything. The
// default is 1, or 64 for the client's own entities.
sp_status sp_feed_set_priority(struct sp_feed feed,
                               struct sp_entity entity,
                               float priority);

// Receives a packet from the client. A late or duplicate packet is ignored.
sp_status sp_feed_receive(struct sp_feed feed, const void *bytes, size_t size);

// Makes the next packets of many feeds, in parallel. `feeds[i]` replicates `spaces[i]`, and its client changes spaces
// if it was in another. A space may be listed many times.
sp_status sp_serve(const struct sp_feed *feeds,
                   const struct sp_space *spaces,
                   size_t count);

// Calls `write` with each packet that the last sp_serve has made. Send each once, and whole.
sp_status sp_feed_packets(struct sp_feed feed, sp_write_fn write, void *user);

// Queues a copy of an event for the client. As with sp_replica_send and sp_replica_input, you keep ownership of the
// message, and entity handles in it are translated for the other side. It returns SP_BUSY while too many messages are
// waiting.
sp_status sp_feed_send(struct sp_feed feed,
                       sp_type type,
                       const void *data,
                       size_t size);

// Calls `write` with each request of one type that has arrived, oldest first. A request is valid until `write`
// returns, and the remaining ones are dropped if `write` fails. Take every request type in each step, or the queue
// fills up and the client's packets are refused.
sp_status sp_feed_take(struct sp_feed feed,
                       sp_type type,
                       size_t size,
                       sp_write_fn write,
                       void *user);

// Inserts the client's next input as a component of each entity that the client owns, until the end of the space's
// next step. Call it before each step.
sp_status sp_feed_apply_input(struct sp_feed feed,
                              struct sp_space space);

// Whether a packet has come from the client within the last 256 updates.
sp_status sp_feed_is_connected(struct sp_feed feed, bool *out);

// Makes a replica that has yet to connect.
sp_status sp_replica_create(struct sp_protocol protocol, struct sp_replica *out);

// Destroys a replica. A handle of zero is ignored.
sp_status sp_replica_destroy(struct sp_replica replica);

// Receives a packet from the server. A late or duplicate packet is ignored.
sp_status sp_replica_receive(struct sp_replica replica, const void *bytes, size_t size);

// Applies the received state to a space, and sends the server's events in it. The server's entities have
// SP_TYPE_REPLICATED, and the space may also have entities of its own.
sp_status sp_replica_apply(struct sp_replica replica, struct sp_space space);

// Calls `write` with each packet that is to be sent now. Call it once in each step, even if you have queued nothing,
// because the packets carry acknowledgements.
sp_status sp_replica_packets(struct sp_replica replica,
                             sp_write_fn write,
                             void *user);

// Queues a copy of a request for the server.
sp_status sp_replica_send(struct sp_replica replica, sp_type type, const void *data, size_t size);

// Turns on client-side prediction for the client's own entities. The schedule has the systems with which the server
// handles an input. The replica takes ownership of it, so its handle becomes invalid. `seconds` is the length of the
// server's step. An input may be replayed many times, so those systems should write only replicated components of the
// entities that have the input.
sp_status sp_replica_predict(struct sp_replica replica,
                             struct sp_schedule schedule,
                             float seconds);

// Queues a copy of what the player does in this step. With prediction, the client's own entities act on it at once.
sp_status sp_replica_input(struct sp_replica replica,
                           struct sp_space space,
                           sp_type type,
                           const void *data,
                           size_t size);

// Whether the two sides have agreed on their types, and a packet has come from the server within the last 256 steps.
sp_status sp_replica_is_connected(struct sp_replica replica,
                                  bool *out);

// Opens a folder of scene files, and loads none yet.
sp_status sp_content_open(const char *folder, struct sp_content *out);

// Destroys an sp_content. The entities that it has spawned stay. A handle of zero is ignored.
sp_status sp_content_destroy(struct sp_content content);

// Loads files, by their paths in the folder, and all that they include. They may use any type that is defined by
// now, and sp_load knows the types that they define. The message has a line for each mistake, with its place.
sp_status sp_content_load(struct sp_content content,
                          const char *const *files,
                          size_t count);

// Reloads the files if any has changed on disk, and sets `*changed`. If it is true, call sp_content_refresh for each
// space. An edit with a mistake fails once, and the last good version stays in use.
sp_status sp_content_reload(struct sp_content content,
                            bool *changed);

// Updates a space's prefab instances to the newest version of the files. Values that the game has changed are kept.
sp_status sp_content_refresh(struct sp_content content,
                             struct sp_space space);

// Lists the warnings for files that loaded but probably have a mistake, one to a line. `*count` is set to the size of
// the whole text in bytes, including the terminating zero. Text that is truncated to `capacity` is terminated too.
sp_status sp_content_warnings(struct sp_content content,
                              char *out,
                              size_t capacity,
                              size_t *count);

// Spawns an instance of a prefab, or of one that a `<choice>` draws. `out` may be null.
sp_status sp_spawn_prefab(struct sp_content content,
                          struct sp_space space,
                          const char *prefab,
                          struct sp_entity *out);

// Spawns the entities of a loaded file, and lists the top-level ones. If one of their names is taken, it spawns none.
sp_status sp_spawn_scene(struct sp_content content,
                         struct sp_space space,
                         const char *file,
                         struct sp_entity *out,
                         size_t capacity,
                         size_t *count);

// Updates a space's spatial index, at a cost proportional to what has changed. Call it after moving things. Spatial
// queries see the space as of this call, or of a later fork, restore or load.
sp_status sp_update_index(struct sp_space space);

// An entity's transform, combined with those of its ancestors as they are now. It needs no index.
sp_status sp_world_transform(struct sp_space space, struct sp_entity entity, struct sp_affine *out);

// Lists the entities that a camera may see.
sp_status sp_cull(struct sp_space space,
                  const struct sp_camera *camera,
                  struct sp_entity *out,
                  size_t capacity,
                  size_t *count);

// Lists the entities whose boxes touch a box.
sp_status sp_find_in_box(struct sp_space space,
                         struct sp_box area,
                         struct sp_entity *out,
                         size_t capacity,
                         size_t *count);

// Lists the entities whose boxes touch a ball.
sp_status sp_find_in_sphere(struct sp_space space,
                            struct sp_vec3 center,
                            float radius,
                            struct sp_entity *out,
                            size_t capacity,
                            size_t *count);

// Lists the boxes that a ray meets within `reach` lengths of its direction, the nearest first.
sp_status sp_cast_ray(struct sp_space space,
                      struct sp_vec3 origin,
                      struct sp_vec3 direction,
                      float reach,
                      struct sp_hit *out,
                      size_t capacity,
                      size_t *count);

// Lists the `capacity` entities whose boxes are nearest to a point, of those within `radius`, the nearest first.
sp_status sp_find_nearest(struct sp_space space,
                          struct sp_vec3 center,
                          float radius,
                          struct sp_hit *out,
                          size_t capacity,
                          size_t *count);

// Gives an entity a collider, or replaces the one that it has.
sp_status sp_set_collider(struct sp_space space, struct sp_entity entity, const struct sp_collider *collider);

// Turns on continuous collision detection for an entity: its collider touches everything on the straight path from one
// sp_detect_collisions to the next. The next path starts where the entity is now, so call this again after teleporting
// it.
sp_status sp_set_swept(struct sp_space space,
                       struct sp_entity entity);

// Finds the colliders that touch, at a cost proportional to what has changed. It also updates the spatial index.
sp_status sp_detect_collisions(struct sp_space space);

// Lists the pairs that touched at the last detection, in an order that is the same in every run.
sp_status sp_get_contacts(struct sp_space space, struct sp_contact *out, size_t capacity, size_t *count);

// Lists the impacts of swept colliders that the last sp_detect_collisions found, the earliest first.
sp_status sp_get_impacts(struct sp_space space, struct sp_impact *out, size_t capacity, size_t *count);

// As sp_read_events, for the pairs that have started or stopped touching. They are recorded from the first call on,
// so make one before the first detection.
sp_status sp_read_contacts(struct sp_space space,
                           const char *reader,
                           struct sp_contact *out,
                           size_t capacity,
                           size_t *count);

// Makes an entity a room: the part of a box that is inside all the walls, in the entity's own coordinates. From inside
// a room, sp_cull and sp_batch see other rooms only through portals. An entity without a transform gains one, as it
// does from sp_set_portal and sp_set_collider.
sp_status sp_set_room(struct sp_space space,
                      struct sp_entity entity,
                      struct sp_box bounds,
                      const struct sp_plane *walls,
                      size_t wall_count);

// Makes an entity an open portal. The corners form a flat convex polygon in the entity's own coordinates, and run
// anticlockwise as seen from the room `to`. `from` and `to` are the paths of two rooms, relative to the entity unless
// they begin with a slash. An empty path means the outside. A `one_way` portal can be seen through only from `from`.
sp_status sp_set_portal(struct sp_space space,
                        struct sp_entity entity,
                        const struct sp_vec3 *corners,
                        size_t corner_count,
                        const char *from,
                        const char *to,
                        bool one_way);

// Opens or shuts a portal. It works inside a query or a hook.
sp_status sp_set_portal_open(struct sp_space space, struct sp_entity entity, bool open);

// Lists the rooms that a camera may see.
sp_status sp_visible_rooms(struct sp_space space,
                           const struct sp_camera *camera,
                           struct sp_entity *out,
                           size_t capacity,
                           size_t *count);

// Lists the rooms that hold a point, and those up to `steps` portals away from them.
sp_status sp_rooms_near(struct sp_space space,
                        struct sp_vec3 point,
                        uint32_t steps,
                        bool through_shut_portals,
                        struct sp_entity *out,
                        size_t capacity,
                        size_t *count);

// Records where the colliders are. Call it earlier in the step if you cast from a query or a hook, or from several
// threads at once.
sp_status sp_update_colliders(struct sp_space space);

// Finds the nearest hit, and sets `*found`. If `out` is null it stops at any hit, which is faster for testing a line
// of sight.
sp_status sp_first_hit(struct sp_space space,
                       const struct sp_cast *cast,
                       struct sp_cast_hit *out,
                       bool *found);

// Lists a hit for each collider on the way, the nearest first.
sp_status sp_all_hits(struct sp_space space,
                      const struct sp_cast *cast,
                      struct sp_cast_hit *out,
                      size_t capacity,
                      size_t *count);

// Moves a shape as far as it can, sliding along obstacles. It sets `*motion` to the vector to add to the position, and
// lists what the shape ran into. A character is on the ground if the normal of a hit points up.
sp_status sp_move_and_slide(struct sp_space space,
                            const struct sp_cast *cast,
                            struct sp_vec3 *motion,
                            struct sp_cast_hit *out,
                            size_t capacity,
                            size_t *count);

// Gives entities a mesh and a material by their names, and a colour as 0xRRGGBBAA. They are drawn at their
// transforms, which they gain if they have none, and are culled by their bounds if they have those.
sp_status sp_set_model(struct sp_space space,
                       const struct sp_entity *entities,
                       size_t count,
                       const char *mesh,
                       const char *material,
                       uint32_t color);

// Makes a batcher that knows no mesh or material.
sp_status sp_batcher_create(struct sp_batcher *out);

// Destroys a batcher. A handle of zero is ignored.
sp_status sp_batcher_destroy(struct sp_batcher batcher);

// Declares a mesh by name, with the number that draws will use to refer to it.
sp_status sp_declare_mesh(struct sp_batcher batcher, const char *name, uint32_t number);

// Sets the levels of detail of a declared mesh, replacing any that it has. `bounds` is the box around its vertices.
// The mesh is not drawn at all when it is smaller on screen than `dropped_below`, which is measured like a level's
// `below`.
sp_status sp_declare_levels(struct sp_batcher batcher,
                            const char *mesh,
                            struct sp_box bounds,
                            const struct sp_level *levels,
                            size_t count,
                            float dropped_below);

// As sp_declare_mesh, for a material. Translucent ones are drawn last.
sp_status sp_declare_material(struct sp_batcher batcher,
                              const char *name,
                              uint32_t number,
                              bool translucent);

// Updates the spaces' spatial indexes, culls them, and sorts what is visible into draws, all in parallel. `placements`
// is null, or has each space's placement in the world. A model whose mesh or material is not declared is left out, and
// is reported as a problem.
sp_status sp_batch(struct sp_batcher batcher,
                   const struct sp_camera *camera,
                   const struct sp_space *spaces,
                   const struct sp_affine *placements,
                   size_t count,
                   struct sp_draw_list *out);

// As sp_batch, and it also finds the lights that may shine on something in view.
sp_status sp_batch_stage(struct sp_batcher batcher,
                         const struct sp_camera *camera,
                         const struct sp_space *spaces,
                         const struct sp_affine *placements,
                         size_t count,
                         struct sp_stage *out);

// Makes an empty set of skeletons and clips.
sp_status sp_animations_create(struct sp_animations *out);

// Destroys a set of animations. A handle of zero is ignored.
sp_status sp_animations_destroy(struct sp_animations animations);

// Adds the skeleton and the clips of a glTF file, as "PATH#skeleton" and "PATH#clip:NAME". A character with that
// skeleton may call such a clip just "NAME".
sp_status sp_animations_load(struct sp_animations animations,
                             const char *path);

// Adds a skeleton, or replaces the one of that name.
sp_status sp_declare_skeleton(struct sp_animations animations,
                              const char *name,
                              const struct sp_joint *joints,
                              size_t count);

// Adds a clip, or replaces the one of that name. It lasts until its last key, and plays on any skeleton that has
// joints of the same names.
sp_status sp_declare_clip(struct sp_animations animations,
                          const char *name,
                          const struct sp_channel *channels,
                          size_t channel_count,
                          const struct sp_clip_mark *marks,
                          size_t mark_count);

// Adds the systems that animate characters: "advance_animators", "fit_bounds" and "follow_sockets". They use a copy of
// the skeletons and clips as they are now, and calling this again only updates that copy. A missing skeleton or clip
// is reported as a problem.
sp_status sp_schedule_add_animation(struct sp_schedule schedule,
                                    struct sp_animations animations);

// Gives a batcher a copy of the skeletons and clips. Without them it leaves characters out. A character is one
// instance in the draw list, which you skin with the joints from sp_get_pose.
sp_status sp_declare_animations(struct sp_batcher batcher,
                                struct sp_animations animations);

// Makes an entity a character in its rest pose. For root motion, `root_joint` names the joint whose horizontal
// movement moves the entity. Otherwise it is null.
sp_status sp_set_animator(struct sp_space space,
                          struct sp_entity entity,
                          const char *skeleton,
                          const char *root_joint);

// Makes the child of a character follow one of its joints, at an `offset` from it unless that is null.
sp_status sp_set_socket(struct sp_space space,
                        struct sp_entity entity,
                        const char *joint,
                        const struct sp_transform *offset);

// Cross-fades to a layer: fades it in, and fades out the other layers that have the same mask. Repeating the call for
// a looping clip that is playing changes nothing. Like sp_blend and sp_stop, it works inside a query or a hook.
sp_status sp_play(struct sp_space space,
                  struct sp_entity entity,
                  const struct sp_layer *layer,
                  float seconds);

// Brings a layer to its weight in some seconds, and leaves the others as they are.
sp_status sp_blend(struct sp_space space,
                   struct sp_entity entity,
                   const struct sp_layer *layer,
                   float seconds);

// Fades out each layer that plays a clip.
sp_status sp_stop(struct sp_space space, struct sp_entity entity, const char *clip, float seconds);

// Lists where a character's joints are, in its own coordinates and in the order of its skeleton.
sp_status sp_get_pose(struct sp_animations animations,
                      struct sp_space space,
                      struct sp_entity entity,
                      struct sp_affine *out,
                      size_t capacity,
                      size_t *count);

// Finds the index of a joint in a skeleton.
sp_status sp_find_joint(struct sp_animations animations,
                        const char *skeleton,
                        const char *joint,
                        size_t *out);

// As sp_read_events, for the marks that characters have passed. They are recorded from the first call on.
sp_status sp_read_marks(struct sp_space space,
                        const char *reader,
                        struct sp_clip_event *out,
                        size_t capacity,
                        size_t *count);

// As sp_read_marks, for the clips that have played once and come to their end.
sp_status sp_read_clip_ends(struct sp_space space,
                            const char *reader,
                            struct sp_clip_event *out,
                            size_t capacity,
                            size_t *count);

// Gives an entity a lamp, for sp_batch_stage to find. The entity gains a transform if it has none. If you also give it
// bounds that cover the lamp's range, the lamp is culled by rooms and portals.
sp_status sp_set_light(struct sp_space space,
                       struct sp_entity entity,
                       const struct sp_light *light);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SPACES_H */

#ifndef SP_VALUE
/// Initialises an sp_value from a variable.
#define SP_VALUE(type, variable) {(type), sizeof(variable), &(variable)}
/// Initialises an sp_field for a member that is one value of its kind, or `count` of them.
#define SP_FIELD(Struct, member, kind) SP_ARRAY(Struct, member, kind, 0)
#define SP_ARRAY(Struct, member, kind, count) \
    {#member, offsetof(Struct, member), sizeof(((Struct *)0)->member), (kind), 0, (count)}
#endif
