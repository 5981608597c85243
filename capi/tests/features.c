// Each part of the API, used correctly. `mistakes.c` has the wrong uses.
#include "world.h"

static sp_status raise_all(const sp_chunk *chunk, void *user) {
    for (size_t i = 0; i < chunk->count; i++) ((Number *)chunk->columns[0])[i].value++;
    (void)user;
    return SP_OK;
}

static sp_status put_off(const sp_chunk *chunk, void *user) {
    (void)chunk, (void)user;
    return sp_fail("later");
}

static sp_status add_up_optional(const sp_chunk *chunk, void *total) {
    const Number *all = chunk->columns[0], *some = chunk->columns[1];
    for (size_t i = 0; i < chunk->count; i++) {
        CHECK(number(chunk->space, sp_chunk_entity(chunk, i), health) == all[i].value);
        CHECK((some != NULL) == (all[i].value % 3 == 0));
        *(int *)total += some ? some[i].value : 0;
    }
    return SP_OK;
}

static void batches_and_queries(void) {
    sp_space space = new_space("field");
    Number values[200];
    sp_entity all[200];
    for (int i = 0; i < 200; i++) values[i].value = i;
    sp_value arrays[] = {SP_VALUE(health, values[0]), {gold, 0, NULL}};
    OK(sp_spawn_batch(space, arrays, 2, 200, all));
    CHECK(number(space, all[150], health) == 150 && number(space, all[150], gold) == 0);
    for (int i = 0; i < 200; i += 3) OK(sp_insert(space, all[i], wet, &values[2], sizeof(Number)));
    OK(sp_insert(space, all[10], tag, NULL, 0));

    int optional = 0;
    OK(query(space, health, SP_READ, wet, SP_READ_IF_PRESENT, add_up_optional, &optional));
    CHECK(optional == 2 * 67 && sum(space, health, 0, 0) == 19900);
    CHECK(sum(space, health, wet, SP_WITH) == 6633 && sum(space, health, wet, SP_WITHOUT) == 19900 - 6633);
    CHECK(sum(space, health, tag, SP_WITH) == 10);

    CHECK(sum(space, health, health, SP_CHANGED) == 19900 && sum(space, health, health, SP_CHANGED) == 0);
    OK(sp_set(space, all[70], health, &values[5], sizeof(Number)));
    FAILS(SP_FAILED, "later", query(space, health, SP_CHANGED, 0, 0, put_off, NULL));
    CHECK(sum(space, health, health, SP_CHANGED) == 5);
    OK(query(space, health, SP_WRITE, tag, SP_WITH, raise_all, NULL));
    CHECK(sum(space, health, health, SP_CHANGED) == 11);
    spawn(space, health, 1000);
    OK(sp_set(space, all[0], health, &values[0], sizeof(Number)));
    CHECK(sum(space, health, health, SP_ADDED) == 1000);

    OK(sp_insert(space, all[10], SP_TYPE_DISABLED, NULL, 0));
    CHECK(sum(space, health, tag, SP_WITH) == 0 && sum(space, health, SP_TYPE_DISABLED, SP_WITH) == 11);
    OK(sp_space_clear(space));
    CHECK(population(space) == 0);
    OK(sp_space_destroy(space));
}

static sp_status mark_done(sp_space space, void *user) {
    (void)user;
    return sp_resource_insert(space, gold, &(Number){(int32_t)population(space)}, sizeof(Number));
}

static sp_status split_the_weak(const sp_chunk *chunk, void *user) {
    for (size_t i = 0; i < chunk->count; i++) {
        Number value = ((const Number *)chunk->columns[0])[i];
        sp_entity entity = sp_chunk_entity(chunk, i);
        if (value.value > 1) {
            OK(sp_defer_insert(chunk->space, entity, gold, &value, sizeof value));
            OK(sp_defer_remove(chunk->space, entity, health));
            continue;
        }
        OK(sp_defer_despawn(chunk->space, entity));
        OK(sp_defer_spawn(chunk->space, &(sp_value)SP_VALUE(wet, value), 1));
        OK(sp_defer_spawn(chunk->space, &(sp_value)SP_VALUE(wet, value), 1));
        OK(sp_send(chunk->space, gold, &value, sizeof value));
    }
    CHECK(population(chunk->space) == 2);
    return sp_defer(chunk->space, mark_done, user);
}

static void systems_commands_and_events(void) {
    sp_space spaces[50];
    sp_entity lost[4];
    size_t count;
    for (size_t i = 0; i < COUNT(spaces); i++) {
        spaces[i] = new_space("arena");
        spawn(spaces[i], health, 1), spawn(spaces[i], health, 7);
        OK(sp_read_removed(spaces[i], health, "mourner", lost, 4, &count));
    }
    sp_schedule schedule;
    sp_term term = {health, SP_READ, sizeof(Number)};
    OK(sp_schedule_create(&schedule));
    OK(sp_schedule_add(schedule, &(sp_system_desc){sizeof(sp_system_desc), "split", &term, 1, split_the_weak, NULL, NULL}));
    OK(sp_schedule_run(schedule, spaces, COUNT(spaces), 0.25f));
    for (size_t i = 0; i < COUNT(spaces); i++) {
        Number done, events[2];
        sp_time time;
        OK(sp_resource_get(spaces[i], gold, &done, sizeof done));
        OK(sp_space_time(spaces[i], &time));
        CHECK(done.value == 3 && time.step == 1 && time.delta == 0.25f);
        CHECK(sum(spaces[i], wet, 0, 0) == 2 && sum(spaces[i], gold, health, SP_WITHOUT) == 7);
        OK(sp_send(spaces[i], gold, &done, sizeof done));
        for (size_t read = 0; read < 3; read++) {
            OK(sp_read_events(spaces[i], gold, "bank", events, sizeof(Number), 1, &count));
            CHECK(count == (read < 2) && events[0].value == (read ? 3 : 1));
        }
        OK(sp_read_removed(spaces[i], health, "mourner", lost, 4, &count));
        CHECK(count == 2);
        OK(sp_forget_reader(spaces[i], "bank"));
        OK(sp_resource_remove(spaces[i], gold));
        FAILS(SP_NOT_FOUND, "Gold", sp_resource_get(spaces[i], gold, &done, sizeof done));
        OK(sp_space_destroy(spaces[i]));
    }
    OK(sp_schedule_destroy(schedule));
}

static sp_status count_cause(sp_space space, sp_entity entity, sp_cause cause, void *counts) {
    ((int *)counts)[cause] += number(space, entity, health);
    return cause == SP_CAUSE_COMPONENT ? sp_defer_insert(space, entity, tag, NULL, 0) : SP_OK;
}

static void hooks(void) {
    int added[6] = {0}, removed[6] = {0};
    sp_space space = new_space("ward"), fork, snapshot;
    OK(sp_on_add(space, health, count_cause, added));
    OK(sp_on_remove(space, health, count_cause, removed));
    sp_entity patient = spawn(space, gold, 0), other = spawn(space, health, 1);
    OK(sp_insert(space, patient, health, &(Number){10}, sizeof(Number)));
    OK(sp_insert(space, patient, health, &(Number){20}, sizeof(Number)));
    OK(sp_despawn(space, other));
    OK(sp_snapshot(space, &snapshot));
    OK(sp_fork(space, &fork));
    bool tagged;
    OK(sp_has(fork, patient, tag, &tagged));
    CHECK(tagged && !memcmp(added, (int[]){0, 1, 10, 20, 0, 20}, sizeof added));
    CHECK(!memcmp(removed, (int[]){0, 1, 0, 10, 0, 0}, sizeof removed));
    OK(sp_space_destroy(space)), OK(sp_space_destroy(fork)), OK(sp_space_destroy(snapshot));
}

static void trees_relations_and_transfer(void) {
    sp_space both[] = {new_space("town"), new_space("cave")}, town = both[0], cave = both[1];
    sp_entity hero = spawn(town, gold, 1), hand = spawn(town, gold, 2), sword = spawn(town, gold, 4), fan = spawn(town, gold, 8);
    sp_entity found[2], moved;
    size_t count;
    char path[16];
    OK(sp_set_parent(town, hand, hero));
    OK(sp_set_name(town, hero, "hero")), OK(sp_set_name(town, hand, "h\xc3\xa4nd"));
    OK(sp_insert(town, sword, carried, &hand, sizeof hand));
    OK(sp_insert(town, fan, likes, &hero, sizeof hero));
    OK(sp_insert(town, hero, link_type, &sword, sizeof sword));
    OK(sp_get_sources(town, hero, likes, found, 2, &count));
    CHECK(count == 1 && same(found[0], fan));
    sp_binding me = {"me", hero};
    OK(sp_get_matches(town, "Likes($fan, $me), Parent(_, $me)", &me, 1, found, 2, &count));
    CHECK(count == 2 && same(found[0], fan) && same(found[1], hero));
    CHECK(sp_get_matches(town, "Liks($fan, _)", NULL, 0, found, 2, &count) == SP_INVALID);
    OK(sp_get_path(town, hand, path, 9, &count));
    CHECK(count == 12 && !strcmp(path, "/hero/h"));
    OK(sp_space_name(cave, path, sizeof path, &count));
    CHECK(!strcmp(path, "cave"));

    OK(sp_transfer(town, hero, cave, &moved));
    FAILS(SP_NOT_FOUND, "Likes", sp_get(town, fan, likes, found, sizeof found[0]));
    OK(sp_get(cave, moved, link_type, &sword, sizeof sword));
    OK(sp_find(cave, "/hero/h\xc3\xa4nd", &hand));
    OK(sp_get_children(cave, moved, found, 2, &count));
    OK(sp_get_parent(cave, hand, &found[1]));
    CHECK(count == 1 && same(found[0], hand) && same(found[1], moved) && number(cave, sword, gold) == 4);

    OK(sp_post(cave, moved, "town"));
    FAILS(SP_PROBLEMS, "town", sp_deliver_mail(&cave, 1));
    OK(sp_deliver_mail(both, 2));
    CHECK(sum(town, gold, 0, 0) == 15 && population(cave) == 0);
    OK(sp_space_destroy(town)), OK(sp_space_destroy(cave));
}

// LeakSanitizer and AddressSanitizer see any text that is freed twice, or never.
static void values_that_own_memory(void) {
    sp_space space = new_space("desk"), other = new_space("drawer"), fork;
    sp_entity page, moved;
    Note first = {duplicate("first")}, read;
    OK(sp_spawn(space, &(sp_value)SP_VALUE(note, first), 1, &page));
    OK(sp_resource_insert(space, note, &(Note){duplicate("old")}, sizeof(Note)));
    OK(sp_resource_insert(space, note, &(Note){duplicate("new")}, sizeof(Note)));
    OK(sp_resource_get(space, note, &read, sizeof read));
    OK(sp_resource_set(space, note, &read, sizeof read));
    OK(sp_send(space, note, &(Note){duplicate("news")}, sizeof(Note)));
    OK(sp_defer_spawn(space, &(sp_value){note, sizeof(Note), &(Note){duplicate("later")}}, 1));
    OK(sp_fork(space, &fork));
    OK(sp_insert(space, page, note, &(Note){duplicate("second")}, sizeof(Note)));
    OK(sp_restore(space, fork));
    OK(sp_transfer(space, page, other, &moved));
    OK(sp_get(other, moved, note, &read, sizeof read));
    CHECK(!strcmp(read.text, "first"));
    FAILS(SP_INVALID, "Note", sp_checksum(other, &(uint64_t){0}));
    OK(sp_space_destroy(space)), OK(sp_space_destroy(other)), OK(sp_space_destroy(fork));
}

typedef struct { char bytes[4096]; size_t size; } Buffer;

static sp_status append(const void *bytes, size_t size, void *user) {
    Buffer *buffer = user;
    if (size > sizeof buffer->bytes - buffer->size) return sp_fail("the buffer is full");
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return SP_OK;
}

static void rollback_and_saves(void) {
    sp_space space = new_space("vault"), snapshot, loaded;
    for (int i = 0; i < 100; i++) spawn(space, gold, i);
    uint64_t before = checksum(space);
    OK(sp_snapshot(space, &snapshot));
    OK(query(space, gold, SP_WRITE, 0, 0, raise_all, NULL));
    CHECK(checksum(space) != before);
    OK(sp_restore(space, snapshot));
    CHECK(checksum(space) == before);

    Buffer buffer = {.size = 0};
    size_t count;
    OK(sp_save(&space, 1, append, &buffer));
    OK(sp_space_clear(space));
    FAILS(SP_INVALID, "room for 0", sp_load(buffer.bytes, buffer.size, NULL, 0, &count));
    FAILS(SP_BAD_SAVE, "", sp_load(buffer.bytes, buffer.size - 1, &loaded, 1, &count));
    OK(sp_load_keep_unknown(buffer.bytes, buffer.size, &loaded, 1, &count));
    OK(sp_space_destroy(loaded));
    OK(sp_load(buffer.bytes, buffer.size, &loaded, 1, &count));
    OK(sp_space_replace(space, loaded));
    CHECK(count == 1 && checksum(space) == before);
    buffer.size = sizeof buffer.bytes;
    FAILS(SP_BAD_SAVE, "the buffer is full", sp_save(&space, 1, append, &buffer));
    OK(sp_space_destroy(space)), OK(sp_space_destroy(snapshot));
}

static void space_and_drawing(void) {
    sp_space space = new_space("yard");
    sp_transform at[3] = {{.translation = {0, 0, -5}}, {.translation = {0, 0, -4}}, {.translation = {0, 0, 5}}};
    for (int i = 0; i < 3; i++) at[i].rotation[3] = 1, at[i].scale = (sp_vec3){1, 1, 1};
    sp_entity all[3], found[3];
    sp_value arrays[] = {SP_VALUE(SP_TYPE_TRANSFORM, at[0]), {SP_TYPE_BOUNDS, 0, NULL}};
    OK(sp_spawn_batch(space, arrays, 2, 3, all));
    OK(sp_set_parent(space, all[1], all[0]));
    sp_camera camera = {.struct_size = sizeof camera, .target = {0, 0, -1}, .fov_y = 1, .aspect = 1, .near_plane = 0.1f};
    size_t count;
    FAILS(SP_NOT_FOUND, "sp_update_index", sp_cull(space, &camera, found, 3, &count));
    OK(sp_update_index(space));
    OK(sp_cull(space, &camera, NULL, 0, &count));
    CHECK(count == 2);
    OK(sp_find_in_sphere(space, (sp_vec3){0, 0, 4}, 1, found, 3, &count));
    CHECK(count == 1 && same(found[0], all[2]));
    OK(sp_find_in_box(space, (sp_box){{-1, -1, -10}, {1, 1, -8}}, found, 3, &count));
    CHECK(count == 1 && same(found[0], all[1]));
    sp_hit hit;
    sp_affine world;
    OK(sp_cast_ray(space, camera.eye, camera.target, 100, &hit, 1, &count));
    OK(sp_world_transform(space, all[1], &world));
    CHECK(count == 2 && same(hit.entity, all[0]) && hit.distance > 4.49f && hit.distance < 4.51f && world.translation.z == -9);

    sp_batcher batcher;
    sp_draw_list list;
    OK(sp_batcher_create(&batcher));
    OK(sp_set_model(space, all, 3, "crate", "glass", 0x11223344));
    OK(sp_declare_mesh(batcher, "crate", 7));
    FAILS(SP_PROBLEMS, "glass", sp_batch(batcher, &camera, &space, NULL, 1, &list));
    OK(sp_declare_material(batcher, "glass", 9, true));
    sp_affine further = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {0, 0, -1}};
    OK(sp_batch(batcher, &camera, &space, &further, 1, &list));
    CHECK(list.draw_count == 1 && list.draws[0].mesh == 7 && list.draws[0].material == 9 && list.draws[0].instance_count == 2);
    CHECK(list.instances[0].world.translation.z == -10 && list.instances[1].color[0] == 0x11);
    OK(sp_batcher_destroy(batcher)), OK(sp_space_destroy(space));
}

int main(void) {
    CHECK(sp_abi_version() == SP_ABI_VERSION);
    OK(sp_set_threads(3));
    define_types();
    batches_and_queries();
    systems_commands_and_events();
    hooks();
    trees_relations_and_transfer();
    values_that_own_memory();
    rollback_and_saves();
    space_and_drawing();
}
