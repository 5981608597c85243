// The index in copies of a space, partial transforms, rooms, collisions, casts, lights and levels of detail.
#include "world.h"

static const sp_box cube = {{-0.5f, -0.5f, -0.5f}, {0.5f, 0.5f, 0.5f}};
static const sp_camera camera = {.struct_size = sizeof camera, .target = {0, 0, -1}, .fov_y = 1, .aspect = 1, .near_plane = 0.1f};

static bool near(float a, float b) { return a - b < 0.01f && b - a < 0.01f; }

static sp_entity place(sp_space space, float x, float y, float z) {
    sp_transform at = {.translation = {x, y, z}};
    sp_entity entity;
    OK(sp_spawn(space, (sp_value[]){SP_VALUE(SP_TYPE_TRANSFORM, at), SP_VALUE(SP_TYPE_BOUNDS, cube)}, 2, &entity));
    return entity;
}

static void move(sp_space space, sp_entity entity, float x, float y, float z) {
    OK(sp_set(space, entity, SP_TYPE_TRANSFORM, &(sp_transform){.translation = {x, y, z}}, sizeof(sp_transform)));
}

// Each kind of spatial query must find `expected` boxes, of which the nearest is at z = -5.
static void check_index(sp_space space, size_t expected) {
    sp_hit hit;
    size_t count;
    OK(sp_cast_ray(space, camera.eye, camera.target, 1e6f, &hit, 1, &count));
    CHECK(count == expected && near(hit.distance, 4.5f));
    OK(sp_find_nearest(space, camera.eye, 1e6f, &hit, 1, &count));
    CHECK(count == 1 && near(hit.distance, 4.5f));
    OK(sp_cull(space, &camera, NULL, 0, &count));
    CHECK(count == expected);
    OK(sp_find_in_sphere(space, camera.eye, 1e6f, NULL, 0, &count));
    CHECK(count == expected);
}

static sp_status check_index_in_query(const sp_chunk *chunk, void *expected) {
    check_index(chunk->space, *(size_t *)expected);
    return SP_OK;
}

static void copies_have_an_index(size_t count) {
    sp_space space = new_space("range"), copies[7], snapshot;
    sp_entity first = place(space, 0, 0, -5);
    for (size_t i = 1; i < count; i++) place(space, 0, 0, -5 - (float)i);
    spawn(space, gold, 1);
    OK(sp_update_index(space));
    OK(sp_snapshot(space, &snapshot));
    OK(sp_save_file(&space, 1, "range.save"));

    size_t loaded;
    OK(sp_fork(space, &copies[0]));
    OK(sp_load_file("range.save", &copies[1], 1, &loaded));
    OK(sp_load_file("range.save", &copies[2], 1, &loaded));
    for (size_t i = 3; i < 6; i++) copies[i] = new_space("other");
    OK(sp_space_replace(copies[3], copies[2]));
    OK(sp_fork(snapshot, &copies[2]));
    OK(sp_reset(&copies[4], 1, space, NULL, 0));
    OK(sp_fork_into(&copies[5], 1, space, &(uint64_t){0}));
    move(space, first, 90, 0, 90);
    OK(sp_update_index(space));
    OK(sp_restore(space, snapshot));
    copies[6] = space;
    for (size_t i = 0; i < COUNT(copies); i++) OK(query(copies[i], gold, SP_READ, 0, 0, check_index_in_query, &count));
    check_index(snapshot, count);
    CHECK(checksum(copies[0]) == checksum(snapshot) && checksum(copies[1]) == checksum(snapshot));
}

static void check_place(sp_space space, sp_entity entity, float x, float scale) {
    sp_affine world;
    OK(sp_world_transform(space, entity, &world));
    CHECK(world.translation.x == x && world.axes[0].x == scale && world.axes[1].y == scale && world.axes[0].y == 0);
}

static void partial_transforms(void) {
    sp_space space = new_space("partial");
    const sp_transform given[] = {
        {.translation = {1, 0, 0}}, {.translation = {2, 0, 0}, .scale = {3, 3, 3}}, {.translation = {3, 0, 0}, .rotation = {0, 0, 0, 1}}};
    const float scales[] = {1, 3, 0};
    sp_entity entities[3];
    OK(sp_spawn_batch(space, &(sp_value){SP_TYPE_TRANSFORM, sizeof *given, given}, 1, 3, entities));
    for (size_t i = 0; i < 3; i++) check_place(space, entities[i], given[i].translation.x, scales[i]);
    for (size_t i = 0; i < 3; i++) {
        OK(sp_insert(space, entities[0], SP_TYPE_TRANSFORM, &given[i], sizeof *given));
        OK(sp_defer_insert(space, entities[1], SP_TYPE_TRANSFORM, &given[i], sizeof *given));
        OK(sp_set(space, entities[2], SP_TYPE_TRANSFORM, &given[i], sizeof *given));
        for (size_t way = 0; way < 3; way++) check_place(space, entities[way], given[i].translation.x, scales[i]);
    }
    OK(sp_scatter(&space, 1, SP_TYPE_TRANSFORM, given, sizeof *given, 3));
    for (size_t i = 0; i < 3; i++) check_place(space, entities[i], given[i].translation.x, scales[i]);
}

// Overwrites every transform of a chunk.
static sp_status write_column(const sp_chunk *chunk, void *value) {
    sp_transform *column = chunk->columns[1];
    for (size_t row = 0; column && row < chunk->count; row++) column[row] = *(const sp_transform *)value;
    return SP_OK;
}

static sp_transform *pointer_to(sp_space space, sp_entity entity) {
    void *pointer;
    OK(sp_get_mut_pointer(space, entity, SP_TYPE_TRANSFORM, sizeof(sp_transform), &pointer));
    return pointer;
}

static sp_status write_pointers_in_chunk(const sp_chunk *chunk, void *value) {
    for (size_t row = 0; row < chunk->count; row++) *pointer_to(chunk->space, sp_chunk_entity(chunk, row)) = *(const sp_transform *)value;
    return SP_OK;
}

enum { WAYS_TO_WRITE = 9, WAYS_TO_READ = 10 };

// Writes in place to the transform of `target`, which is the only entity that has the tag.
static void write_in_place(int way, sp_space space, sp_entity target, sp_entity other, sp_transform value) {
    const sp_usage usages[] = {SP_WRITE, SP_WRITE_IF_PRESENT, SP_WRITE, SP_WRITE, SP_WITH, SP_WITH};
    const sp_term terms[] = {{tag, SP_WITH, 0}, {SP_TYPE_TRANSFORM, way < 6 ? usages[way] : SP_WRITE_UNMARKED, sizeof value}};
    const sp_chunk_fn each = way == 4 || way == 5 ? write_pointers_in_chunk : write_column;
    sp_query writer;
    OK(sp_query_create("writer", terms, 2, &writer));
    if (way == 2) {
        sp_view view;
        OK(sp_query_open(writer, space, &view));
        OK(write_column(view.chunks[0], &value));
        OK(sp_query_close(view));
    } else if (way == 3 || way == 4) {
        sp_schedule schedule;
        OK(sp_schedule_create(&schedule));
        OK(sp_schedule_add(schedule, &(sp_system_desc){sizeof(sp_system_desc), "write", terms, 2, each, NULL, &value}));
        OK(sp_schedule_run(schedule, &space, 1, 0));
        OK(sp_schedule_destroy(schedule));
    } else if (way <= 6) {
        OK(sp_query_each(writer, space, each, &value));
        if (way == 6) OK(sp_mark_changed(space, target, SP_TYPE_TRANSFORM));
    } else {
        // The write comes after other calls, and after enough other pointers for the library to compact its list of them.
        sp_transform *pointer = pointer_to(space, target);
        for (int i = 0; i < (way == 7 ? 1 : 2000); i++) pointer_to(space, other);
        check_place(space, other, 0, 1);
        *pointer = value;
    }
    OK(sp_query_destroy(writer));
}

static sp_status read_scale(const sp_chunk *chunk, void *scale) {
    *(float *)scale = ((const sp_transform *)chunk->columns[0])->scale.x;
    return SP_OK;
}

// Whether the first call after a write sees `target` at z = -5 and with a scale of 1. `child` has a model and a collider.
static bool is_seen_whole(int way, sp_space space, sp_entity target, sp_entity child, sp_batcher batcher) {
    sp_transform copy = {.pad0 = 0};
    size_t count;
    sp_space other;
    switch (way) {
    case 0:
        OK(sp_get(space, target, SP_TYPE_TRANSFORM, &copy, sizeof copy));
        return copy.scale.x == 1 && copy.rotation[3] == 1;
    case 1: {
        const void *pointer;
        OK(sp_get_pointer(space, target, SP_TYPE_TRANSFORM, sizeof copy, &pointer));
        return ((const sp_transform *)pointer)->scale.x == 1;
    }
    case 2: {
        sp_query reader;
        OK(sp_query_create("", (sp_term[]){{SP_TYPE_TRANSFORM, SP_READ, sizeof copy}, {tag, SP_WITH, 0}}, 2, &reader));
        OK(sp_query_each(reader, space, read_scale, &copy.scale.x));
        OK(sp_query_destroy(reader));
        return copy.scale.x == 1;
    }
    case 3: {
        sp_affine world;
        OK(sp_world_transform(space, child, &world));
        return world.translation.z == -5 && world.axes[0].x == 1;
    }
    case 4:
        OK(sp_update_index(space));
        OK(sp_cull(space, &camera, NULL, 0, &count));
        return count == 2;
    case 5: {
        sp_draw_list list;
        OK(sp_batch(batcher, &camera, &space, &(sp_affine){.translation = {1, 0, 0}}, 1, &list));
        const sp_affine *world = &list.instances[0].world;
        return list.instance_count == 1 && world->translation.x == 1 && world->translation.z == -5 && world->axes[0].x == 1;
    }
    case 6: {
        sp_cast_hit hit;
        OK(sp_all_hits(space, &(sp_cast){.struct_size = sizeof(sp_cast), .motion = {0, 0, -9}}, &hit, 1, &count));
        return count == 1 && near(hit.distance, 4);
    }
    case 7: {
        const uint64_t before = checksum(space);
        OK(sp_get(space, target, SP_TYPE_TRANSFORM, &copy, sizeof copy));
        return checksum(space) == before;
    }
    case 8: OK(sp_fork(space, &other)); break;
    default:
        OK(sp_save_file(&space, 1, "partial.save"));
        OK(sp_load_file("partial.save", &other, 1, &count));
    }
    OK(sp_cull(other, &camera, NULL, 0, &count));
    const bool is_same = checksum(other) == checksum(space);
    OK(sp_space_destroy(other));
    return count == 2 && is_same;
}

// Every way to write a partial transform in place, followed by every kind of call that reads one.
static void partial_transforms_in_place(size_t bystanders) {
    sp_batcher batcher;
    OK(sp_batcher_create(&batcher)), OK(sp_declare_mesh(batcher, "crate", 1)), OK(sp_declare_material(batcher, "wood", 1, false));
    sp_space space = new_space("yard");
    const sp_entity target = place(space, 0, 0, 0), child = place(space, 0, 0, 0), other = place(space, 0, 0, 9);
    for (size_t i = 0; i < bystanders; i++) place(space, 0, 0, 9);
    OK(sp_insert(space, target, tag, NULL, 0));
    OK(sp_set_parent(space, child, target));
    OK(sp_set_model(space, &child, 1, "crate", "wood", 0xffffffff));
    OK(sp_set_collider(space, child, &(sp_collider){.shape = {.kind = SP_SOLID_SPHERE, .radius = 1}}));
    const sp_transform partial = {.translation = {0, 0, -5}};
    for (int write = 0; write < WAYS_TO_WRITE; write++) {
        for (int read = 0; read < WAYS_TO_READ; read++) {
            move(space, target, 0, 0, 50);
            OK(sp_detect_collisions(space));
            write_in_place(write, space, target, other, partial);
            if (is_seen_whole(read, space, target, child, batcher)) continue;
            fprintf(stderr, "written in way %d, and read in way %d\n", write, read);
            CHECK(false);
        }
    }

    // A write through a pointer that has expired cannot be completed, and is reported.
    sp_transform *expired = pointer_to(space, target);
    checksum(space);
    *expired = partial;
    FAILS(SP_PROBLEMS, "rotation of all zeros", sp_batch(batcher, &camera, &space, NULL, 1, &(sp_draw_list){0}));
    FAILS(SP_PROBLEMS, "rotation of all zeros", sp_update_index(space));
    FAILS(SP_PROBLEMS, "rotation of all zeros", sp_detect_collisions(space));
    OK(sp_batcher_destroy(batcher)), OK(sp_space_destroy(space));
}

static void rooms(void) {
    sp_space space = new_space("house");
    sp_entity hall = spawn(space, gold, 0), vault = spawn(space, gold, 0), door = spawn(space, gold, 0), seen[2];
    OK(sp_set_name(space, hall, "hall"));
    OK(sp_set_name(space, vault, "vault"));
    OK(sp_set_room(space, hall, (sp_box){{-5, -5, -5}, {5, 5, 5}}, &(sp_plane){{4, 0, 0}, {-1, 0, 0}}, 1));
    OK(sp_set_room(space, vault, (sp_box){{-5, -5, -15}, {5, 5, -5}}, NULL, 0));
    const sp_vec3 corners[] = {{-1, -1, -5}, {1, -1, -5}, {1, 1, -5}, {-1, 1, -5}};
    OK(sp_set_portal(space, door, corners, 4, "/vault", "/hall", false));
    sp_entity chest = place(space, 0, 0, -10);
    place(space, 4, 0, -10);

    size_t count;
    for (int open = 1; open >= 0; open--) {
        OK(sp_set_portal_open(space, door, open));
        OK(sp_update_index(space));
        OK(sp_cull(space, &camera, seen, 2, &count));
        CHECK(count == (size_t)open && (!open || same(seen[0], chest)));
        OK(sp_visible_rooms(space, &camera, seen, 2, &count));
        CHECK(count == 1 + (size_t)open && same(seen[0], hall));
        OK(sp_rooms_near(space, camera.eye, 1, false, seen, 2, &count));
        CHECK(count == 1 + (size_t)open);
    }
    OK(sp_rooms_near(space, camera.eye, 1, true, seen, 2, &count));
    CHECK(count == 2);
    OK(sp_rooms_near(space, (sp_vec3){4.5f, 0, 0}, 0, true, seen, 2, &count));
    CHECK(count == 0);
    OK(sp_set_portal(space, door, corners, 4, "/vault", "/hall", true));
    OK(sp_update_index(space));
    OK(sp_cull(space, &camera, seen, 2, &count));
    CHECK(count == 0);

    FAILS(SP_INVALID, "", sp_set_portal(space, door, corners, 2, "", "", false));
    FAILS(SP_INVALID, "inside out", sp_set_room(space, hall, (sp_box){cube.max, cube.min}, NULL, 0));
    FAILS(SP_NOT_FOUND, "Portal", sp_set_portal_open(space, hall, true));
    FAILS(SP_INVALID, "sp_set_room", sp_insert(space, hall, SP_TYPE_ROOM, &cube, sizeof cube));
}

static sp_entity ball(sp_space space, float x, uint32_t layers, uint32_t ignored) {
    sp_entity entity = place(space, x, 0, 0);
    OK(sp_set_collider(space, entity, &(sp_collider){{.kind = SP_SOLID_SPHERE, .radius = 1}, layers, ignored}));
    return entity;
}

static void collisions(void) {
    sp_space space = new_space("table"), fork;
    sp_contact contacts[4];
    size_t count;
    OK(sp_read_contacts(space, "sound", contacts, 4, &count));
    sp_entity a = ball(space, 0, 0, 0), b = ball(space, 1, 0, 0);
    ball(space, 0, 2, 1);
    OK(sp_detect_collisions(space));
    OK(sp_get_contacts(space, contacts, 4, &count));
    CHECK(count == 1 && same(contacts[0].a, a) && same(contacts[0].b, b));
    move(space, b, 10, 0, 0);
    OK(sp_detect_collisions(space));
    OK(sp_fork(space, &fork));
    OK(sp_read_contacts(fork, "sound", contacts, 4, &count));
    CHECK(count == 2 && contacts[0].touching && !contacts[1].touching && same(contacts[1].b, b));

    OK(sp_set_swept(space, b));
    move(space, b, -10, 0, 0);
    OK(sp_detect_collisions(space));
    sp_impact impact;
    OK(sp_get_impacts(space, &impact, 1, &count));
    CHECK(count == 1 && near(impact.time, 0.4f) && near(impact.point.x, 1) && near(impact.normal.x, same(impact.a, b) ? 1 : -1));
    FAILS(SP_INVALID, "kind", sp_set_collider(space, a, &(sp_collider){.layers = 1}));
    FAILS(SP_INVALID, "inside out", sp_set_collider(space, a, &(sp_collider){.shape = {.kind = SP_SOLID_SPHERE, .radius = -1}}));
}

static const sp_cast ray = {.struct_size = sizeof ray, .motion = {20, 0, 0}};

static sp_status cast_in_query(const sp_chunk *chunk, void *hit) {
    bool found;
    return sp_first_hit(chunk->space, &ray, hit, &found);
}

static void casts(void) {
    sp_space space = new_space("gallery"), fork;
    sp_entity first = ball(space, 5, 2, 0), second = ball(space, 10, 0, 0);
    ball(space, 30, 0, 0);
    spawn(space, gold, 0);
    sp_cast_hit hits[3];
    size_t count;
    bool found;
    OK(sp_all_hits(space, &ray, hits, 3, &count));
    CHECK(count == 2 && same(hits[0].entity, first) && near(hits[0].distance, 4) && near(hits[0].normal.x, -1) && near(hits[1].point.x, 9));
    sp_cast cast = ray;
    cast.ignored_layers = 2;
    OK(sp_first_hit(space, &cast, hits, &found));
    CHECK(found && same(hits[0].entity, second));
    cast.ignored = &second, cast.ignored_count = 1;
    OK(sp_first_hit(space, &cast, NULL, &found));
    CHECK(!found);
    OK(sp_first_hit(space, &(sp_cast){.struct_size = sizeof cast, .origin = {5.5f, 0, 0}}, hits, &found));
    CHECK(found && hits[0].distance == 0 && near(hits[0].depth, 0.5f));

    // A capsule that lies along X reaches farther than one that stands.
    cast = ray, cast.shape = (sp_solid){.kind = SP_SOLID_CAPSULE, .radius = 1, .length = 2};
    OK(sp_first_hit(space, &cast, &hits[0], &found));
    cast.rotation[2] = cast.rotation[3] = 1;
    OK(sp_first_hit(space, &cast, &hits[1], &found));
    CHECK(near(hits[0].distance, 3) && near(hits[1].distance, 2));

    move(space, first, 7, 0, 0);
    OK(sp_fork(space, &fork));
    FAILS(SP_CONFLICT, "sp_update_colliders", query(fork, gold, SP_READ, 0, 0, cast_in_query, hits));
    OK(sp_update_colliders(fork));
    move(fork, first, 3, 0, 0);
    OK(query(fork, gold, SP_READ, 0, 0, cast_in_query, hits));
    CHECK(near(hits[0].distance, 6));
    OK(sp_first_hit(fork, &ray, hits, &found));
    CHECK(near(hits[0].distance, 2));

    OK(sp_set_collider(space, place(space, 0, -10, 0), &(sp_collider){.shape = {.kind = SP_SOLID_BOX, .bounds = {{-50, -1, -50}, {50, 0, 50}}}}));
    sp_vec3 motion;
    cast = (sp_cast){.struct_size = sizeof cast, .shape = {.kind = SP_SOLID_SPHERE, .radius = 1}, .motion = {0, -20, 4}};
    OK(sp_move_and_slide(space, &cast, &motion, hits, 3, &count));
    CHECK(count == 1 && near(motion.y, -9) && near(motion.z, 4) && near(hits[0].normal.y, 1));
    cast.motion.x = 3e38f, cast.motion.x *= 2;
    FAILS(SP_INVALID, "finite", sp_all_hits(space, &cast, hits, 3, &count));
}

static void stages(void) {
    sp_space space = new_space("street");
    sp_entity trees[] = {place(space, 0, 0, -5), place(space, 0, 0, -50), place(space, 0, 0, -5000)};
    OK(sp_set_model(space, trees, 3, "tree", "bark", 0xffffffff));
    sp_light lamp = {.color = 0xff8000ff, .intensity = 2, .range = 3, .inner_angle = 0.25f, .outer_angle = 0.5f};
    OK(sp_set_light(space, trees[0], &lamp));
    OK(sp_set_light(space, place(space, 0, 0, 50), &lamp));

    sp_batcher batcher;
    OK(sp_batcher_create(&batcher));
    OK(sp_declare_mesh(batcher, "tree", 1));
    OK(sp_declare_material(batcher, "bark", 7, false));
    sp_level level = {"far tree", 0.1f};
    FAILS(SP_NOT_FOUND, "far tree", sp_declare_levels(batcher, "tree", cube, &level, 1, 0.001f));
    OK(sp_declare_mesh(batcher, "far tree", 2));
    OK(sp_declare_levels(batcher, "tree", cube, &level, 1, 0.001f));

    for (int frame = 0; frame < 2; frame++) {
        sp_stage stage;
        OK(sp_batch_stage(batcher, &camera, &space, NULL, 1, &stage));
        CHECK(stage.list.draw_count == 2 && stage.list.instance_count == 2);
        for (size_t i = 0; i < 2; i++) {
            sp_draw draw = stage.list.draws[i];
            CHECK(stage.list.instances[draw.first_instance].world.translation.z == (draw.mesh == 1 ? -5 : -50));
        }
        CHECK(stage.light_count == 1 && stage.lights[0].position.z == -5 && stage.lights[0].direction.z == -1);
        CHECK(memcmp(&stage.lights[0].light, &lamp, sizeof lamp) == 0);
    }
    lamp.range = 0;
    FAILS(SP_INVALID, "range", sp_set_light(space, trees[0], &lamp));
}

int main(void) {
    define_types();
    copies_have_an_index(1);
    copies_have_an_index(40);
    copies_have_an_index(3000);
    partial_transforms();
    partial_transforms_in_place(0);
    partial_transforms_in_place(200);
    rooms();
    collisions();
    casts();
    stages();
}
