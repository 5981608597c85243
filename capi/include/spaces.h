// Spaces: an entity component system for many separate worlds. cbindgen makes this file from capi/src.
//
// Errors. A function that can fail returns an sp_status, and sp_error_message says why it failed. A failed
// call has changed nothing, unless the status is SP_PROBLEMS, SP_PANIC or that of your own callback. A null
// pointer, a handle that is dead or of another space, a wrong size and a call at the wrong time are errors.
// What cannot be checked is that a pointer which is not null leads to as much memory as you say it does.
//
// Ownership. Spaces, queries, schedules and batchers are handles, which you destroy. Zero is never a valid
// handle. The library copies whatever else you pass in before the call returns, apart from `user` pointers.
// You free none of its memory. Text is UTF-8 and ends with a zero byte.
//
// Lists. A function with `out`, `capacity` and `count` writes up to `capacity` items, and sets `*count` to how
// many there are, which may be more. `out` may be null if `capacity` is 0.
//
// Threads. Any thread may call any function. One space may be read by many threads or changed by one; a
// call that would break this fails with SP_BUSY. A query that writes or filters by changes counts as changing
// it, and so does reading events, since the space remembers them.
// Systems, hooks, and copy and drop functions run on any thread, several
// at once, so their `user` data must allow for that. A callback must return: it may not throw or longjmp.
//
// Layers. The functions for scene files, replication, the spatial layer and drawing are in the library only if it
// was built with their layer. A program that calls one that is left out does not link.
//
// Versions. A program works with any later library that has the same SP_ABI_VERSION. A struct that starts
// with `struct_size` may gain fields at its end: zero it, and set that field to its sizeof.

#ifndef SPACES_H
#define SPACES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Changes only if a program would have to be compiled again.
#define SP_ABI_VERSION 1

// Changes and removals are recorded, for 16 bytes an entity.
#define SP_TRACKED 1

// Adding or removing it moves no row. Queries hand it out in chunks of at most 64 rows.
#define SP_SPARSE 2

// It is rebuilt from other state: checksums leave it out, and forks and loads get its default.
#define SP_DERIVED 4

// Its entities are targets that know their sources. It is sparse and tracked, and changes only by sp_insert. A
// target that is gone becomes zero, and the component goes with the last one.
#define SP_RELATION 8

// A relation whose source dies with its target, and moves to other spaces with it.
#define SP_BOUND_RELATION 16

// Each value is a pointer to the struct, which never moves and so may point into itself. The size, the alignment and
// the fields of its description are the struct's. All other sizes, and all functions, deal with the pointers.
#define SP_BOXED 32

// The description only stands in for one that nobody has given. If its key has a type, that is the result. Otherwise
// the name is made unique by a number.
#define SP_IMPLICIT 64

// A flag for a type whose values sp_lookup finds. Its fields are flags, integers and text, or arrays and structs of
// those. It is tracked, and changes only by sp_insert, so its index is never stale.
#define SP_INDEXED 1024

// SP_OK, or what kind of thing went wrong. Later versions may have more kinds.
typedef int32_t sp_status;

// Frees what a `user` pointer leads to.
typedef void (*sp_release_fn)(void *user);

// A job of the library's. Call it exactly once, on any thread, with the `job` that came with it.
typedef void (*sp_job_fn)(void *job);

// Queues a job with your job system. It need not wait for the job, and neither does the library.
typedef void (*sp_submit_fn)(sp_job_fn run, void *job, void *user);

// What a field holds.
typedef uint32_t sp_kind;

// A type of component, resource or event. It is good in every space, for as long as the process lives.
typedef uint32_t sp_type;

// One member of a struct. SP_FIELD and SP_ARRAY fill it in.
typedef struct sp_field {
  // Null in all fields of a type that is to match a Rust tuple struct.
  const char *name;
  // Its offsetof.
  size_t offset;
  // Its sizeof: that of the whole array, if it is one.
  size_t size;
  // What it holds, or what its elements do.
  sp_kind kind;
  // For SP_STRUCT and SP_CONTAINER, which.
  sp_type inner;
  // How many elements it has, or 0 if it is no array.
  size_t count;
} sp_field;

// Makes `count` values at `to` copies of those at `from`. Their bytes have been copied already.
typedef void (*sp_copy_fn)(void *to, const void *from, size_t count, void *user);

// Frees what `count` values own. It is also given default values.
typedef void (*sp_drop_fn)(void *values, size_t count, void *user);

// Makes `count` values at `to`: copies of those at `from`, or defaults if that is null. If it fails, it leaves none,
// and the call that needed them returns SP_PANIC.
typedef sp_status (*sp_make_fn)(void *to, const void *from, size_t count, void *user);

// A C struct as a type.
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
  // Its members, up to 256.
  const struct sp_field *fields;
  // How many there are.
  size_t field_count;
  // A value that owns nothing, or null for all zeros.
  const void *default_value;
  // For forks and restores, if it owns something. With `drop` alone, a space that has the type cannot fork.
  sp_copy_fn copy;
  // If it owns something. A value that is passed to a call that succeeds then belongs to the library.
  sp_drop_fn drop;
  // For `copy` and `drop`. It must last as long as any value does.
  void *user;
  // SP_TRACKED and its kin, or 0.
  uint32_t flags;
  // Zero.
  uint32_t reserved;
  // In place of `default_value`, for a type whose default owns something.
  sp_make_fn make_default;
  // In place of `copy`, for a copy that can fail.
  sp_make_fn make_copy;
  // Whose code the functions are, or null: see sp_unload.
  void *owner;
  // Null, or what the type is called in its own language. Libraries that use it with SP_IMPLICIT find it by that.
  const char *key;
} sp_type_desc;

// What kind of container a type is.
typedef uint32_t sp_shape;

// Assigns to a new item, or to the key and the value of a new entry of a map. It returns false if there are no more,
// and that one is not to be added.
typedef bool (*sp_read_item_fn)(void *item, void *value, void *context);

// The functions of a container. A string needs `length`, `items` and `set_text`, and the others all but `set_text`.
typedef struct sp_container_functions {
  // How many items or entries it has, or bytes if it is a string.
  size_t (*length)(const void *container);
  // Writes a pointer to each item, to each key and then its value, or to the first byte of a string.
  void (*items)(const void *container, const void **out);
  // Drops the items or entries whose flags are false.
  sp_status (*retain)(void *container, const bool *stays);
  // Empties it, and then adds default items to which `read` has assigned, until that returns false.
  sp_status (*fill)(void *container, sp_read_item_fn read, void *context);
  // Replaces a string's text, which need not end with a zero.
  sp_status (*set_text)(void *container, const char *text, size_t length);
} sp_container_functions;

// A type that holds others, for use as a field. The struct around it makes, copies and drops it.
typedef struct sp_container_desc {
  // sizeof(sp_container_desc).
  size_t struct_size;
  // What tells it from other containers of the same shape, size and parts. It is never saved.
  const char *name;
  // What kind it is.
  sp_shape shape;
  // Zero.
  uint32_t reserved;
  // Its sizeof.
  size_t size;
  // Its alignof.
  size_t alignment;
  // What its items hold. Their names do not matter.
  const struct sp_field *parts;
  // How many there are.
  size_t part_count;
  // Whose code the functions are, or null: see sp_unload.
  void *owner;
  // How its contents are reached. They are copied.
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
  // The seconds of all of them.
  double elapsed;
  // The seconds of the latest.
  float delta;
} sp_time;

// One value of a type or, for sp_spawn_batch, an array of them. SP_VALUE fills it in.
typedef struct sp_value {
  // Its type.
  sp_type type;
  // The sizeof of one value, to be checked against the type's.
  size_t size;
  // Null for the type's default, with which the size does not matter.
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

// Work on a whole space. If it does not return SP_OK, that is reported as a problem.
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

// A hook. It may read and write values, and must defer changes of structure. If it fails, or what it
// defers does, the call that set it off still does its work, and returns SP_PROBLEMS.
typedef sp_status (*sp_hook_fn)(struct sp_space space, struct sp_entity entity, sp_cause cause, void *user);

// A hook whose `user` data the library owns.
typedef struct sp_hook_desc {
  // sizeof(sp_hook_desc).
  size_t struct_size;
  // The type of component.
  sp_type type;
  // Whether it is as for sp_on_remove, and not as for sp_on_add.
  bool on_remove;
  // The function.
  sp_hook_fn hook;
  // For `hook` and `release`.
  void *user;
  // Called once the space and all its forks are gone, or at once if the hook is refused. It may be null.
  sp_release_fn release;
  // Whose code the functions are, or null: see sp_unload.
  void *owner;
} sp_hook_desc;

// Consecutive entities that match a query. It and its columns are the library's, and last until the callback
// returns. Later versions may add fields at its end.
typedef struct sp_chunk {
  // The space that they are in.
  struct sp_space space;
  // How many there are: at least one.
  size_t count;
  // For each term, an array of `count` values, or null for a filter. Two that may be written never overlap.
  void *const *columns;
  // The length of the space's latest step, in seconds.
  float delta;
  // Opaque: where the entities are.
  size_t place[2];
  // With the next three, what lets a loop make handles with no call. A row's entity has the `id` of
  // `(uint64_t)index << 16 | generation`, where its index is `indices[row]`.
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
  // What is done with it.
  sp_usage usage;
  // For a term with a column, the sizeof that you take its values to have.
  size_t size;
} sp_term;

// A query, which can run in any space.
typedef struct sp_query {
  // Opaque.
  uint64_t id;
} sp_query;

// Called for each chunk. It may read and write values and run other queries, and must defer changes of
// structure. Anything but SP_OK ends the query, whose next run then sees the same changes.
typedef sp_status (*sp_chunk_fn)(const struct sp_chunk *chunk, void *user);

// Systems in order, for any number of spaces.
typedef struct sp_schedule {
  // Opaque.
  uint64_t id;
} sp_schedule;

// A system. It has either `each`, or `run` and no terms. Its state belongs in the space, where it forks and saves.
typedef struct sp_system_desc {
  // sizeof(sp_system_desc).
  size_t struct_size;
  // Its name in messages, and that of its query. It differs from the others in the schedule.
  const char *name;
  // The terms of its query.
  const struct sp_term *terms;
  // How many there are.
  size_t term_count;
  // Called for each chunk. What it defers is done before the next system starts.
  sp_chunk_fn each;
  // Called once for each space, to which it may do anything.
  sp_space_fn run;
  // For either. It must last as long as the schedule does.
  void *user;
} sp_system_desc;

// Takes the next bytes of a save, which last until it returns.
typedef sp_status (*sp_write_fn)(const void *bytes, size_t size, void *user);

// The chunks of a query that is open. They are the library's, and last until sp_query_close.
typedef struct sp_view {
  // A pointer to each chunk.
  const struct sp_chunk *const *chunks;
  // How many there are.
  size_t count;
  // Opaque.
  uint64_t id;
} sp_view;

// Makes a value of the next version from one of the last. `after` starts as its type's default. Both stay the
// library's. Anything but SP_OK fails the load.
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

// What a server and its clients exchange. Both make the same. It is in the layer `replication`.
typedef struct sp_protocol {
  // Opaque.
  uint64_t id;
} sp_protocol;

// The server's end of one client's connection. Each step: sp_feed_receive, sp_serve, sp_feed_packets.
typedef struct sp_feed {
  // Opaque.
  uint64_t id;
} sp_feed;

// The client's end of its connection. Each step: sp_replica_receive, sp_replica_apply, sp_replica_packets.
typedef struct sp_replica {
  // Opaque.
  uint64_t id;
} sp_replica;

// A folder of scene files, and the prefabs that they define. It is in the layer `scenes`.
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

// A placement in the world: the columns of a matrix of 3 by 4.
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

// A box along the axes.
typedef struct sp_box {
  // Its lowest corner.
  struct sp_vec3 min;
  // Its highest corner.
  struct sp_vec3 max;
} sp_box;

// A box that a ray has met.
typedef struct sp_hit {
  // Whose it is.
  struct sp_entity entity;
  // How far along the ray it begins, in lengths of the direction.
  float distance;
} sp_hit;

// What kind of solid a shape is.
typedef uint32_t sp_solid_kind;

// A solid, in its entity's own coordinates.
typedef struct sp_solid {
  // Which of the other members count.
  sp_solid_kind kind;
  // For a sphere or a capsule.
  float radius;
  // For a capsule, without its ends.
  float length;
  // For a box.
  struct sp_box bounds;
} sp_solid;

// What makes an entity collide. Two collide unless one ignores all the layers of the other.
typedef struct sp_collider {
  // What it fills.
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
  // From 0 at the detection before to 1 at the last.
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

// A point or a shape that goes along a straight line. With no motion, it hits what it overlaps.
//
// A cast sees the colliders as they are now. Inside a query or a hook, and once a collider may have changed, it sees
// them as of this step's sp_update_colliders, and fails if there was none.
typedef struct sp_cast {
  // sizeof(sp_cast).
  size_t struct_size;
  // What goes. All zeros is a point.
  struct sp_solid shape;
  // Where it starts.
  struct sp_vec3 origin;
  // How the shape is turned, as a quaternion. All zeros is not at all.
  float rotation[4];
  // The whole way that it goes.
  struct sp_vec3 motion;
  // A bit for each layer that it passes through.
  uint32_t ignored_layers;
  // Entities that it passes through, such as the one that it starts in.
  const struct sp_entity *ignored;
  // How many there are.
  size_t ignored_count;
} sp_cast;

// Where a cast meets a collider. One that starts inside hits at distance 0.
typedef struct sp_cast_hit {
  // Whose collider it is.
  struct sp_entity entity;
  // How far the cast has gone, in world units.
  float distance;
  // Where on the collider's surface the two touch.
  struct sp_vec3 point;
  // The unit vector that points out of the collider there.
  struct sp_vec3 normal;
  // How far along the normal a cast that starts inside must go to get out, or else 0.
  float depth;
} sp_cast_hit;

// What turns spaces into a draw list. Keep one for each view.
typedef struct sp_batcher {
  // Opaque.
  uint64_t id;
} sp_batcher;

// A mesh that is drawn in the place of another which looks small.
typedef struct sp_level {
  // The name that it was declared with.
  const char *mesh;
  // It is drawn where the diagonal of the other's box is less than this fraction of the view's height.
  float below;
} sp_level;

// One instanced draw call.
typedef struct sp_draw {
  // The number that the mesh was declared with.
  uint32_t mesh;
  // The number that the material was declared with.
  uint32_t material;
  // The first of its instances.
  uint32_t first_instance;
  // How many there are.
  uint32_t instance_count;
  // Whether they are mirror images, whose front faces wind clockwise.
  bool mirrored;
} sp_draw;

// One object, as an instance buffer wants it: 52 bytes.
typedef struct sp_instance {
  // From the mesh to the world.
  struct sp_affine world;
  // Red, green, blue and alpha, in sRGB.
  uint8_t color[4];
} sp_instance;

// The arrays are the batcher's, and last until it is next used or is destroyed. Any thread may read them.
typedef struct sp_draw_list {
  // Opaque ones grouped by material and mesh, then translucent ones from back to front.
  const struct sp_draw *draws;
  // How many there are.
  size_t draw_count;
  // Those of all the draws.
  const struct sp_instance *instances;
  // How many there are.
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

// A draw list with the lights that may shine on it. Its arrays last as those of an sp_draw_list do.
typedef struct sp_stage {
  // What to draw.
  struct sp_draw_list list;
  // The lights that reach the view.
  const struct sp_placed_light *lights;
  // How many there are.
  size_t light_count;
} sp_stage;

// Skeletons and clips by their names. It is in the layer `drawing`.
typedef struct sp_animations {
  // Opaque.
  uint64_t id;
} sp_animations;

// Where an entity is, relative to its parent: scaled, then rotated, then moved.
//
// In a value that you pass to a function, a rotation of all zeros is none, and with it a scale of all zeros is 1. So
// it is enough to give a translation. What you write in place must be whole.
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
  // Clips, masks and sockets know it by this.
  const char *name;
  // The position of its parent, which comes before it, or -1.
  int32_t parent;
  // Where it is, relative to its parent, when no clip moves it.
  struct sp_transform rest;
} sp_joint;

// What a channel changes of its joint.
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
  // The seconds of each key, rising.
  const float *times;
  // How many keys there are.
  size_t key_count;
  // The numbers of all values, one key after another.
  const float *values;
  // How many numbers there are.
  size_t value_count;
} sp_channel;

// A moment of a clip, such as a footstep, of which sp_read_marks tells.
typedef struct sp_clip_mark {
  // Its name.
  const char *name;
  // Its seconds into the clip.
  float time;
} sp_clip_mark;

// A clip, and how it is to play.
typedef struct sp_layer {
  // sizeof(sp_layer).
  size_t struct_size;
  // The clip's name.
  const char *clip;
  // Null, or the joint to which it is confined, with all below that.
  const char *mask;
  // The seconds into the clip at which it starts.
  float time;
  // How fast it plays. With 0 that is 1.
  float speed;
  // Its share of a blend. With 0 that is 1.
  float weight;
  // If it plays once, the seconds in which it then fades away, or 0 to hold its last pose.
  float fade_out;
  // Whether it stops at its end, and does not loop.
  bool once;
  // Whether its change since its first moment is added to the layers below.
  bool additive;
} sp_layer;

// Something that has happened in a character's clip. Its texts last as long as the process.
typedef struct sp_clip_event {
  // The character.
  struct sp_entity entity;
  // The clip's name.
  const char *clip;
  // The mark's name, or null for the clip's end.
  const char *mark;
} sp_clip_event;

// All went well.
#define SP_OK 0

// An argument is null, has the wrong size, or cannot be used this way.
#define SP_INVALID 1

// A handle is zero, or what it stood for is gone.
#define SP_DEAD 2

// An entity belongs to another space.
#define SP_FOREIGN 3

// There is no such component, resource or name.
#define SP_NOT_FOUND 4

// Another call or another thread is using it.
#define SP_BUSY 5

// A query or a hook is running, which rules this call out.
#define SP_CONFLICT 6

// A save cannot be written or read.
#define SP_BAD_SAVE 7

// The work was done, but some systems, hooks, deferred commands or deliveries failed. The message has a line for each.
#define SP_PROBLEMS 8

// A callback has failed: see sp_fail.
#define SP_FAILED 9

// The library met one of its limits, or a fault of its own. The space can still be restored or destroyed.
#define SP_PANIC 10

// The resource behind sp_random_bits. Like the types below, it can be removed and filtered by, but has no C struct.
#define SP_TYPE_RANDOM 5

// What sp_set_collider gives.
#define SP_TYPE_COLLIDER 6

// What sp_set_swept gives.
#define SP_TYPE_SWEPT 7

// What sp_set_room gives.
#define SP_TYPE_ROOM 8

// What sp_set_portal gives.
#define SP_TYPE_PORTAL 9

// What sp_set_light gives.
#define SP_TYPE_LIGHT 10

// A marker that makes all that is below an entity, with its rooms, a scene that is cheap to move as a whole.
#define SP_TYPE_NESTED 11

// A marker that a replica gives to each entity that comes from the server.
#define SP_TYPE_REPLICATED 12

// A marker that a replica gives to those of them that are the client's own.
#define SP_TYPE_OWNED 13

// What sp_set_animator gives. It has no C struct.
#define SP_TYPE_ANIMATOR 14

// What sp_set_socket gives. It has no C struct.
#define SP_TYPE_SOCKET 15

// An sp_transform. It is tracked.
#define SP_TYPE_TRANSFORM 1

// An sp_box around the entity, in its own coordinates. With a transform, it puts the entity into the index.
#define SP_TYPE_BOUNDS 2

// A marker that hides an entity from every query that does not name it, and from culling.
#define SP_TYPE_DISABLED 3

// What sp_set_model gives. It can be removed and filtered by, but has no C struct.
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

// Bytes that are left out on purpose. They are copied, but neither compared nor saved, and a load gives them their
// default.
#define SP_SKIPPED 9

// UTF-8 text, with no parts. In Rust it is a `String`.
#define SP_SHAPE_STRING 1

// One item or none. In Rust it is an `Option`.
#define SP_SHAPE_OPTIONAL 2

// Items in order. In Rust it is a `Vec`.
#define SP_SHAPE_LIST 3

// Sorted items, which hold no entity. In Rust it is a `BTreeSet`.
#define SP_SHAPE_ORDERED_SET 4

// Items in an order that means nothing, which hold no entity. In Rust it is a `HashSet`.
#define SP_SHAPE_UNORDERED_SET 5

// Two parts: keys, which hold no entity, and values. In Rust it is a `BTreeMap` or a `HashMap`.
#define SP_SHAPE_MAP 6

// Its parts lie within it at their offsets, and it needs no functions. In Rust it is a tuple.
#define SP_SHAPE_TUPLE 7

// The same as its one part, and it needs no functions. It lets an array be the element of another.
#define SP_SHAPE_ALIAS 8

// The entity is born, or dies.
#define SP_CAUSE_LIFE 1

// The component is inserted or removed.
#define SP_CAUSE_COMPONENT 2

// sp_insert overwrites it: the old value is removed, and then the new one added.
#define SP_CAUSE_REPLACE 3

// The entity leaves for another space, or arrives from one.
#define SP_CAUSE_TRANSFER 4

// The space is being forked, restored or loaded. The hook should change only what is derived.
#define SP_CAUSE_REBUILD 5

// Entities must have it, and its column may be read.
#define SP_READ 1

// Entities must have it, and its column may be written. It counts as changed.
#define SP_WRITE 2

// As SP_READ, but the column is null for entities that lack it.
#define SP_READ_IF_PRESENT 3

// As SP_WRITE, but the column is null for entities that lack it.
#define SP_WRITE_IF_PRESENT 4

// Entities must have it.
#define SP_WITH 5

// Entities must lack it.
#define SP_WITHOUT 6

// Entities must have gained a tracked type since a query of this name last ran in the space.
#define SP_ADDED 7

// As SP_ADDED, but a write counts too, unless it was the query's own.
#define SP_CHANGED 8

// As SP_WRITE, but a row of a tracked type counts as changed only if you pass it to sp_chunk_mark.
#define SP_WRITE_UNMARKED 16

// A packet was damaged on its way, or is no packet of this library. Drop it, and go on.
#define SP_BAD_PACKET 32

// The two sides have different versions of a type, so their connection cannot start.
#define SP_WRONG_VERSION 33

// A tracked component or resource. An entity is replicated while it has one, with its parent and its name.
#define SP_ROLE_STATE 1

// As SP_ROLE_STATE, but only the client that owns the entity gets it.
#define SP_ROLE_OWNER_STATE 2

// What sp_feed_send takes. It arrives once and in order, as an event of the client's space.
#define SP_ROLE_EVENT 3

// As SP_ROLE_EVENT, but it may be lost.
#define SP_ROLE_UNRELIABLE_EVENT 4

// What sp_replica_send takes. It arrives once and in order, at sp_feed_take.
#define SP_ROLE_REQUEST 5

// As SP_ROLE_REQUEST, but it may be lost.
#define SP_ROLE_UNRELIABLE_REQUEST 6

// What a player does in one step. A protocol has at most one.
#define SP_ROLE_INPUT 7

// A point, which makes a cast a ray. It is no shape for a collider.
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

// Why this thread's last failed call failed. The text is the library's, is never null, and lasts until the
// thread's next call that returns a status.
const char *sp_error_message(void);

// Sets this thread's message and returns SP_FAILED, for a callback to return in turn.
sp_status sp_fail(const char *message);

// As sp_fail, and attaches a cause, such as an exception, for the caller of the call that fails in the end.
// `kind` is a number of your choice that says what it is. If nobody takes it, it is given to `release`.
sp_status sp_fail_with(const char *message,
                       uint32_t kind,
                       void *cause,
                       sp_release_fn release,
                       void *owner);

// Takes over the cause of this thread's last failed call, if it has one of this kind, or returns null. Of several
// problems, it is that of the first that has one.
void *sp_take_cause(uint32_t kind);

// Says that the code of an owner is about to be unloaded. An owner is any address that stands for one library, such as
// that of a variable in it. Its hooks are released, and never called again. Its types use the functions of another library that
// has defined them, or does so later. Until then their values cannot be copied or saved, and those that are dropped
// leak. No other call may be using its code, and schedules that have its systems must be destroyed first.
void sp_unload(void *owner);

// Sets how many threads run schedules, deliver mail, index and cull. With 1, all of that is done on the calling
// thread. Otherwise the calling thread waits, and with 0, the default, there is one for each core. Each has twice
// the main thread's stack, and at least 16 MiB. A child of the operating system's `fork` starts its own, as long as
// no call was running. Results are the same, bit for bit, at any count.
sp_status sp_set_threads(size_t count);

// Uses your job system in place of the library's threads, until the next sp_set_threads. Each parallel call then
// works on the calling thread and submits `threads - 1` jobs, which help it until it returns. It never waits for a
// job to start, and one that starts too late ends at once. A job must stay on its thread, so a callback may not
// switch fibers.
sp_status sp_set_job_system(size_t threads,
                            sp_submit_fn submit,
                            void *user);

// Defines a type. The same name, layout, fields and flags give the same type again, with the first `default_value`
// and the latest functions, so a library that has been reloaded defines its types again. Any other use of a name that is taken is an error. There can be 65,000 types.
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

// Destroys a space with all that is in it, and calls no hook. A handle of zero is passed over.
sp_status sp_space_destroy(struct sp_space space);

// The space's name, as a list of bytes that includes the final zero. A name that is cut short also has one.
sp_status sp_space_name(struct sp_space space, char *out, size_t capacity, size_t *count);

// How many entities there are.
sp_status sp_space_count(struct sp_space space, size_t *out);

// Reads the space's clock.
sp_status sp_space_time(struct sp_space space, struct sp_time *out);

// Despawns every entity. The resources stay.
sp_status sp_space_clear(struct sp_space space);

// Makes a copy that goes on exactly as the original would. Each accepts the other's entities. It has the
// original's hooks, which are called for what it holds, with a handle that is good only during that call.
sp_status sp_fork(struct sp_space space, struct sp_space *out);

// Makes a fork that is only there to be restored from, and so calls no hooks.
sp_status sp_snapshot(struct sp_space space, struct sp_space *out);

// Makes a space a copy of one of its forks or snapshots, in its own memory. The other way round, this takes
// the next snapshot.
sp_status sp_restore(struct sp_space space, struct sp_space from);

// A hash of the space's state, which is the same on any machine with this version of the library.
sp_status sp_checksum(struct sp_space space, uint64_t *out);

// Inserts a resource: a value of which a space has at most one of each type. It drops any that was there.
sp_status sp_resource_insert(struct sp_space space, sp_type type, const void *data, size_t size);

// Copies a resource's bytes to `out`. What it owns stays the library's.
sp_status sp_resource_get(struct sp_space space, sp_type type, void *out, size_t size);

// Overwrites a resource that the space has. It is the other half of sp_resource_get, so it drops nothing.
sp_status sp_resource_set(struct sp_space space, sp_type type, const void *data, size_t size);

// Drops a resource, if there is one.
sp_status sp_resource_remove(struct sp_space space, sp_type type);

// Spawns an entity with these components. `out` may be null.
sp_status sp_spawn(struct sp_space space,
                   const struct sp_value *values,
                   size_t value_count,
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

// Copies a component's bytes to `out`. What it owns stays the library's.
sp_status sp_get(struct sp_space space, struct sp_entity entity, sp_type type, void *out, size_t size);

// Overwrites a component that an entity has, and calls no hook. It is the other half of sp_get, so it drops
// nothing either. Unlike sp_insert, it works inside a query or a hook.
sp_status sp_set(struct sp_space space, struct sp_entity entity, sp_type type, const void *data, size_t size);

// Calls `work` as soon as the structure may change: when the outermost query on the space has ended, or the call
// that set off a hook. Deferred work runs in order, and what fails in it is a problem. Elsewhere it runs
// now, and its status is returned.
sp_status sp_defer(struct sp_space space,
                   sp_space_fn work,
                   void *user);

// Defers an sp_spawn.
sp_status sp_defer_spawn(struct sp_space space, const struct sp_value *values, size_t value_count);

// Defers an sp_despawn. It is no problem if the entity has died by then.
sp_status sp_defer_despawn(struct sp_space space, struct sp_entity entity);

// Defers an sp_insert.
sp_status sp_defer_insert(struct sp_space space,
                          struct sp_entity entity,
                          sp_type type,
                          const void *data,
                          size_t size);

// Defers an sp_remove.
sp_status sp_defer_remove(struct sp_space space, struct sp_entity entity, sp_type type);

// Makes an entity the last child of another or, with a parent of all zeros, of none. A child dies and moves with
// its parent, and its transform is relative to the parent's.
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

// Names an entity, differently from its siblings, or with null takes its name away.
sp_status sp_set_name(struct sp_space space, struct sp_entity entity, const char *name);

// The names from an entity's root down to it, such as "/vault/door", written as by sp_space_name.
sp_status sp_get_path(struct sp_space space,
                      struct sp_entity entity,
                      char *out,
                      size_t capacity,
                      size_t *count);

// Finds an entity by its path.
sp_status sp_find(struct sp_space space, const char *path, struct sp_entity *out);

// Moves an entity and its descendants to another space. Handles inside them follow those that move, and
// otherwise become zero. `out` gets the new handle, and may be null.
sp_status sp_transfer(struct sp_space from,
                      struct sp_entity entity,
                      struct sp_space to,
                      struct sp_entity *out);

// Takes an entity out, to arrive in the space of this name at the end of a run that both are in, or by
// sp_deliver_mail. Inside a query or a hook, this is deferred.
sp_status sp_post(struct sp_space space, struct sp_entity entity, const char *to);

// Delivers what these spaces have posted to each other. What cannot arrive stays with its sender, and is a problem.
sp_status sp_deliver_mail(const struct sp_space *spaces,
                          size_t count);

// A pointer to a component to read, or null if the living entity lacks it. It lasts until the space's structure
// changes. The library cannot see when you use it, so it is up to you that no other thread changes the space from the
// start of this call until then.
sp_status sp_get_pointer(struct sp_space space,
                         struct sp_entity entity,
                         sp_type type,
                         size_t size,
                         const void **out);

// As sp_get_pointer, to write. The component counts as changed now, so write it before the space is next copied,
// hashed or searched for changes. No other thread may use the space meanwhile.
sp_status sp_get_mut_pointer(struct sp_space space,
                             struct sp_entity entity,
                             sp_type type,
                             size_t size,
                             void **out);

// A pointer to a resource to read, or null if there is none. It lasts until the resource is inserted or removed, or
// the space is restored or replaced.
sp_status sp_resource_pointer(struct sp_space space,
                              sp_type type,
                              size_t size,
                              const void **out);

// As sp_resource_pointer, to write, under the rules of sp_get_mut_pointer.
sp_status sp_resource_mut_pointer(struct sp_space space, sp_type type, size_t size, void **out);

// Calls `hook` whenever an entity of this space has gained a component of this type. `user` must last as long as
// the space and its forks do.
sp_status sp_on_add(struct sp_space space,
                    sp_type type,
                    sp_hook_fn hook,
                    void *user);

// As sp_on_add, for when an entity is about to lose one.
sp_status sp_on_remove(struct sp_space space, sp_type type, sp_hook_fn hook, void *user);

// As sp_on_add or sp_on_remove, for a hook that has data to free, or whose library may be unloaded.
sp_status sp_add_hook(struct sp_space space, const struct sp_hook_desc *desc);

// Sends an event. It is kept until each reader has read it, and is forked and saved with the space.
sp_status sp_send(struct sp_space space, sp_type type, const void *data, size_t size);

// Copies up to `capacity` events that the reader of this name has not read, oldest first, and sets `*count` to
// how many it copied. The rest wait for the next call. What they own stays the library's, and lasts until the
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

// Forgets a reader or a query that will not run here again, so that no event waits for it.
sp_status sp_forget_reader(struct sp_space space, const char *reader);

// The entity in one row of a chunk, or all zeros if there is no such row.
struct sp_entity sp_chunk_entity(const struct sp_chunk *chunk, size_t row);

// Makes a query. Each space remembers by its name what it has seen, also in a fork or a save. So two
// queries or systems that have filters on changes and run in one space need different names, unless the first has been
// destroyed and watched the same types. Otherwise running the second fails.
sp_status sp_query_create(const char *name,
                          const struct sp_term *terms,
                          size_t term_count,
                          struct sp_query *out);

// Destroys a query. A handle of zero is passed over.
sp_status sp_query_destroy(struct sp_query query);

// Calls `each` on this thread for every chunk that matches, in an order that is the same in every run. Inside
// another query on the space, neither may write what the other has a column of, unless no entity matches both.
// Outside all callbacks, it also returns the space's problems since they were last returned, unless it has only read.
sp_status sp_query_each(struct sp_query query,
                        struct sp_space space,
                        sp_chunk_fn each,
                        void *user);

// Makes a schedule with no systems.
sp_status sp_schedule_create(struct sp_schedule *out);

// Destroys a schedule. A handle of zero is passed over.
sp_status sp_schedule_destroy(struct sp_schedule schedule);

// Adds a system after the others.
sp_status sp_schedule_add(struct sp_schedule schedule, const struct sp_system_desc *desc);

// Takes each space through one step of `seconds`, in parallel, and then delivers what they have posted. A system
// that fails is a problem, and the others still run.
sp_status sp_schedule_run(struct sp_schedule schedule,
                          const struct sp_space *spaces,
                          size_t count,
                          float seconds);

// Writes a save of some spaces, piece by piece.
sp_status sp_save(const struct sp_space *spaces, size_t count, sp_write_fn write, void *user);

// Writes a save to a file, which at any time is either the earlier one or the new one, whole.
sp_status sp_save_file(const struct sp_space *spaces, size_t count, const char *path);

// Lists new spaces, made from a save with the types that are defined by now. Any other type in it is an error.
// Entities have new handles: find them by path or by query. If there is not room for all the spaces, it makes
// none, sets `*count` and fails.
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

// Puts the state of a loaded space in the place of another's, and destroys the loaded one. The space keeps its
// handle, name and hooks, which see every old entity go and every new one come.
sp_status sp_space_replace(struct sp_space space,
                           struct sp_space loaded);

// Lists all the chunks that sp_query_each would give. Until the view is closed, this thread is inside the query as a
// callback would be. Every chunk counts as seen, and as changed if the query writes it.
sp_status sp_query_open(struct sp_query query,
                        struct sp_space space,
                        struct sp_view *out);

// Closes a view, does what was deferred, and returns as sp_query_each does. Views are closed by the thread and within
// the callback that opened them, the latest first.
sp_status sp_query_close(struct sp_view view);

// Spawns a copy of an entity and its descendants, as the last child of the same parent. The copy has no name, and
// its descendants keep theirs. Handles to entities that are copied lead to the copies. `out` may be null.
sp_status sp_clone(struct sp_space space,
                   struct sp_entity entity,
                   struct sp_entity *out);

// Starts spaces again as copies of `source`, in parallel. Each keeps its name, its hooks and its resources of the
// `kept` types. No handle from before, and none of the source's, reaches an entity in it.
sp_status sp_reset(const struct sp_space *spaces,
                   size_t count,
                   struct sp_space source,
                   const sp_type *kept,
                   size_t kept_count);

// Makes spaces forks of `source`, in parallel. Each keeps its name, and has its random numbers started from the
// seed at its own position.
sp_status sp_fork_into(const struct sp_space *spaces,
                       size_t count,
                       struct sp_space source,
                       const uint64_t *seeds);

// Lists the entities whose component has the same fields as this value, which stays yours. They are in ascending
// order, and include disabled ones. The first look-up in a space builds its index.
sp_status sp_lookup(struct sp_space space,
                    sp_type type,
                    const void *data,
                    size_t size,
                    struct sp_entity *out,
                    size_t capacity,
                    size_t *count);

// Lists the components of one type in many spaces, one space after another and each in the order of a query. They
// are copied as by sp_get, in parallel. `offsets` is null, or gets `space_count + 1` numbers: where each space's
// values begin, and how many there are in all.
sp_status sp_gather(const struct sp_space *spaces,
                    size_t space_count,
                    sp_type type,
                    void *out,
                    size_t size,
                    size_t capacity,
                    size_t *count,
                    size_t *offsets);

// Overwrites the components that sp_gather lists, as by sp_set. If there are not just `count`, it is an error.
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

// Makes an entity's component count as changed.
sp_status sp_mark_changed(struct sp_space space, struct sp_entity entity, sp_type type);

// As sp_mark_changed, for one row of a chunk. It goes with SP_WRITE_UNMARKED.
sp_status sp_chunk_mark(const struct sp_chunk *chunk, size_t row, sp_type type);

// Gives a type the version with which it is saved, and the names under which older saves have it. Call it before
// the type is defined. Without it the version is 0. Raise that when a field is renamed or changes its meaning; a
// field that is added or dropped needs no migration.
sp_status sp_type_history(const char *name,
                          uint32_t version,
                          const char *const *former_names,
                          size_t count);

// Says how a saved value of a type at version `from` becomes one of the next version, for every later load. A value
// that is several versions behind takes each step. `before` and `after` are types with the fields of those two
// versions, under any names; in the last step, `after` is the type itself. `user` must last until the step is
// replaced by another call.
sp_status sp_type_migration(sp_type type,
                            uint32_t from,
                            sp_type before,
                            sp_type after,
                            sp_migrate_fn migrate,
                            void *user);

// Starts a space's random numbers again from a seed. They are the same on every platform, and as those of Rust's
// `Random`, and they fork and save with the space. All spaces that were never seeded draw the same numbers.
sp_status sp_random_seed(struct sp_space space,
                         uint64_t seed);

// Draws 64 bits.
sp_status sp_random_bits(struct sp_space space, uint64_t *out);

// Draws an integer from `low` to `high`, both included.
sp_status sp_random_int(struct sp_space space, int64_t low, int64_t high, int64_t *out);

// Draws a number that is at least 0 and less than 1.
sp_status sp_random_float(struct sp_space space, float *out);

// Keeps a system ahead of another, and moves it to just there if it is not. An order that is a circle is an error.
sp_status sp_system_before(struct sp_schedule schedule,
                           const char *system,
                           const char *other);

// As sp_system_before, but behind the other.
sp_status sp_system_after(struct sp_schedule schedule, const char *system, const char *other);

// Runs a system once for every `seconds` of a space's time, however long the steps are. It sees the clock of that
// rate, in sp_space_time and in a chunk's `delta`. A second call puts this rate inside another.
sp_status sp_system_every(struct sp_schedule schedule,
                          const char *system,
                          float seconds);

// Runs a system only in spaces that are in a state. A state is a resource whose type has one field, an integer or
// an enum. Writing the resource asks for a change, which is made when the next step starts or a fixed step ends.
sp_status sp_system_in_state(struct sp_schedule schedule,
                             const char *system,
                             sp_type type,
                             int64_t value);

// Runs a system only when a space enters a state, after all exits. Forks and saves remember what was entered.
sp_status sp_system_on_enter(struct sp_schedule schedule, const char *system, sp_type type, int64_t value);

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

// Destroys a protocol. Its feeds and replicas go on. A handle of zero is passed over.
sp_status sp_protocol_destroy(struct sp_protocol protocol);

// Makes a feed, which waits for its client's first packet and watches the whole space.
sp_status sp_feed_create(struct sp_protocol protocol, struct sp_feed *out);

// Destroys a feed. A handle of zero is passed over.
sp_status sp_feed_destroy(struct sp_feed feed);

// Sets which entities the client sees. Each brings along its descendants and its ancestors.
sp_status sp_feed_watch(struct sp_feed feed, const struct sp_entity *entities, size_t count);

// Lets the client see the whole space again.
sp_status sp_feed_watch_all(struct sp_feed feed);

// Sets which entities are the client's own. It always sees those, they have SP_TYPE_OWNED there, and its inputs go
// to them.
sp_status sp_feed_own(struct sp_feed feed,
                      const struct sp_entity *entities,
                      size_t count);

// Sets the most bytes that one update sends, from 256 up. It is 16,384 at first. What does not fit waits.
sp_status sp_feed_set_budget(struct sp_feed feed, size_t bytes);

// Sets how often an entity is sent while the budget is short. It is 1 at first, and 64 for the client's own.
sp_status sp_feed_set_priority(struct sp_feed feed, struct sp_entity entity, float priority);

// Takes in a packet from the client. One that is late or repeated is passed over.
sp_status sp_feed_receive(struct sp_feed feed, const void *bytes, size_t size);

// Makes the next packets of many feeds, in parallel. The client of each is in the space at the same position, and
// moves there if it was in another. A space may be listed many times.
sp_status sp_serve(const struct sp_feed *feeds,
                   const struct sp_space *spaces,
                   size_t count);

// Calls `write` with each packet that the last sp_serve has made. Send each once, and whole.
sp_status sp_feed_packets(struct sp_feed feed, sp_write_fn write, void *user);

// Queues a copy of an event for the client. Here and below, a message stays yours, and handles inside it lead to
// the other side's entities. While too many messages are waiting, it is SP_BUSY.
sp_status sp_feed_send(struct sp_feed feed,
                       sp_type type,
                       const void *data,
                       size_t size);

// Calls `write` with each request of one type that has arrived, oldest first. It lasts until `write` returns, and
// the rest are dropped if that fails. Take every type at each step, or the client's packets are soon refused.
sp_status sp_feed_take(struct sp_feed feed,
                       sp_type type,
                       size_t size,
                       sp_write_fn write,
                       void *user);

// Gives the client's next input to each entity that it owns, as a component, or takes that from them if none has
// arrived. Call it before each step.
sp_status sp_feed_apply_input(struct sp_feed feed,
                              struct sp_space space);

// Whether the client has been heard within the last 256 updates.
sp_status sp_feed_is_connected(struct sp_feed feed, bool *out);

// Makes a replica that has yet to connect.
sp_status sp_replica_create(struct sp_protocol protocol, struct sp_replica *out);

// Destroys a replica. A handle of zero is passed over.
sp_status sp_replica_destroy(struct sp_replica replica);

// Takes in a packet from the server. One that is late or repeated is passed over.
sp_status sp_replica_receive(struct sp_replica replica, const void *bytes, size_t size);

// Makes a space show what has arrived, and sends the server's events there. The server's entities have
// SP_TYPE_REPLICATED, and the space may have others of its own.
sp_status sp_replica_apply(struct sp_replica replica, struct sp_space space);

// Calls `write` with each packet that is to be sent now. Call it once a step, even with nothing to say.
sp_status sp_replica_packets(struct sp_replica replica, sp_write_fn write, void *user);

// Queues a copy of a request for the server.
sp_status sp_replica_send(struct sp_replica replica, sp_type type, const void *data, size_t size);

// Has the client predict its own entities. The schedule has the systems by which the server acts on an input, and
// now belongs to the replica, so its handle is dead. `seconds` is the length of the server's step. An input may be
// replayed many times, so those systems should write only replicated components of entities that have the input.
sp_status sp_replica_predict(struct sp_replica replica,
                             struct sp_schedule schedule,
                             float seconds);

// Queues a copy of what the player does in this step. With prediction, the client's own entities act on it at once.
sp_status sp_replica_input(struct sp_replica replica,
                           struct sp_space space,
                           sp_type type,
                           const void *data,
                           size_t size);

// Whether the two sides have agreed on their types, and the server has been heard within the last 256 steps.
sp_status sp_replica_is_connected(struct sp_replica replica, bool *out);

// Opens a folder of scene files, and loads none yet.
sp_status sp_content_open(const char *folder, struct sp_content *out);

// Destroys a content. What it has spawned stays. A handle of zero is passed over.
sp_status sp_content_destroy(struct sp_content content);

// Loads files, by their paths in the folder, and all that they include. They may use any type that is defined by
// now, and sp_load knows the types that they define. The message has a line for each mistake, with its place.
sp_status sp_content_load(struct sp_content content,
                          const char *const *files,
                          size_t count);

// Reads the files in use, loads them again if one has changed, and says whether one had. Then call
// sp_content_refresh for each space. A broken edit fails once, and the last good version stays.
sp_status sp_content_reload(struct sp_content content, bool *changed);

// Brings a space's instances up to the newest version of the files, apart from what play has changed.
sp_status sp_content_refresh(struct sp_content content, struct sp_space space);

// What in the files is surely a slip, though they loaded, one to a line. It is listed as by sp_space_name.
sp_status sp_content_warnings(struct sp_content content, char *out, size_t capacity, size_t *count);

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

// Brings a space's index up to date, at a cost that follows what has changed. Call it after moving things. The
// functions that ask the index see the space as of this call, or of a later fork, restore or load. A transform that
// was written in place without a rotation is a problem.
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

// Makes an entity's collider touch all that lies on its straight path from one detection to the next. The next path
// starts where the entity is now, so call it again after putting the entity somewhere else.
sp_status sp_set_swept(struct sp_space space,
                       struct sp_entity entity);

// Finds the colliders that touch, at a cost that follows what has changed. It also updates the index.
sp_status sp_detect_collisions(struct sp_space space);

// Lists the pairs that touched at the last detection, in an order that is the same in every run.
sp_status sp_get_contacts(struct sp_space space, struct sp_contact *out, size_t capacity, size_t *count);

// Lists the meetings on the paths of swept colliders at the last detection, the earliest first.
sp_status sp_get_impacts(struct sp_space space, struct sp_impact *out, size_t capacity, size_t *count);

// As sp_read_events, for the pairs that have started or stopped touching. They are recorded from the first call on,
// so make one before the first detection.
sp_status sp_read_contacts(struct sp_space space,
                           const char *reader,
                           struct sp_contact *out,
                           size_t capacity,
                           size_t *count);

// Makes an entity a room: the part of a box that is inside all the walls, in the entity's own coordinates. From
// inside a room, sp_cull and sp_batch see other rooms only through portals. Here and for portals and colliders, an
// entity without a transform gains one.
sp_status sp_set_room(struct sp_space space,
                      struct sp_entity entity,
                      struct sp_box bounds,
                      const struct sp_plane *walls,
                      size_t wall_count);

// Makes an entity an open portal. Its corners make a flat convex outline in its own coordinates, and run
// anticlockwise as seen from the room `to`. `from` and `to` are paths that start at the entity, or at the top if they
// begin with a slash; the empty one is the outside. A portal that is `one_way` is seen through only from `from`.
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

// Notes where the colliders are, for the casts that queries, hooks and several threads at once make in this step.
sp_status sp_update_colliders(struct sp_space space);

// Finds the nearest hit, and says whether there is one. If `out` is null, it stops at any hit, as suits a line of
// sight.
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

// Takes a cast as far as it goes, sliding along what is in its way. It sets `*motion` to what you should add to the
// position, and lists what it ran into. A character is on the ground if a normal points up.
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

// Destroys a batcher. A handle of zero is passed over.
sp_status sp_batcher_destroy(struct sp_batcher batcher);

// Says by which number of yours draws are to refer to a mesh.
sp_status sp_declare_mesh(struct sp_batcher batcher, const char *name, uint32_t number);

// Gives a declared mesh its levels of detail, in place of any that it has. `bounds` is the box around its
// vertices. Where it looks smaller than `dropped_below`, which is measured as a level's `below`, it is not drawn.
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

// Updates the spaces' indices, culls them, and sorts what is left into draws, all in parallel. `placements` is
// null, or puts each space into the world. A model whose mesh or material is not declared is left out, and is a
// problem.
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

// Destroys a set of animations. A handle of zero is passed over.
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

// Adds the systems that move characters on: "advance_animators", "fit_bounds" and "follow_sockets". They use the
// skeletons and clips as they are now, and a later call only renews those. One that is missing is a problem.
sp_status sp_schedule_add_animation(struct sp_schedule schedule,
                                    struct sp_animations animations);

// Gives a batcher the skeletons and clips as they are now, without which it leaves characters out. It lists a
// character as one instance, for you to skin with what sp_get_pose gives.
sp_status sp_declare_animations(struct sp_batcher batcher, struct sp_animations animations);

// Makes an entity a character in its rest pose. `root_joint` is null, or the joint whose travel over the ground moves
// the entity.
sp_status sp_set_animator(struct sp_space space,
                          struct sp_entity entity,
                          const char *skeleton,
                          const char *root_joint);

// Makes the child of a character follow one of its joints, at an `offset` from it unless that is null.
sp_status sp_set_socket(struct sp_space space,
                        struct sp_entity entity,
                        const char *joint,
                        const struct sp_transform *offset);

// Fades a layer in, and fades out the others that have its mask. For a loop, a call in each step changes nothing.
// Like sp_blend and sp_stop, it works inside a query or a hook.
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

// Finds the position of a joint in a skeleton.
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

// Gives an entity a lamp, for sp_batch_stage to find. It gains a transform if it has none. With bounds that hold all
// that it reaches, walls hide it too.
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
