// A thousand rooms in a ring. Guests walk through them, and half-way the whole house is rolled back and replayed.
// Usage: rooms [THREADS]. The last line is the checksum, which is the same at any number of threads.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <spaces.h>

enum { ROOMS = 1000, GUESTS = 100, STEPS = 30 };
static const float SECONDS = 1.0f / 60, WIDTH = 10;

typedef struct { float x; } Position;
typedef struct { float x; } Velocity;
// A resource: the name of the room behind the door.
typedef struct { char to[16]; } Door;

static sp_type position, velocity, door;
static sp_space rooms[ROOMS], snapshots[ROOMS];

static void check(sp_status status) {
    if (status == SP_OK) return;
    fprintf(stderr, "error: %s\n", sp_error_message());
    exit(EXIT_FAILURE);
}

static sp_type define(const char *name, size_t size, sp_field field) {
    sp_type_desc desc = {.struct_size = sizeof desc, .name = name, .size = size, .fields = &field, .field_count = 1};
    sp_type type;
    check(sp_type_define(&desc, &type));
    return type;
}

static sp_status walk(const sp_chunk *chunk, void *user) {
    Position *at = chunk->columns[0];
    const Velocity *speed = chunk->columns[1];
    for (size_t i = 0; i < chunk->count; i++) at[i].x += speed[i].x * chunk->delta;
    (void)user;
    return SP_OK;
}

// Posts whoever has reached the door to the next room. They arrive at the end of the step.
static sp_status leave(const sp_chunk *chunk, void *user) {
    Position *at = chunk->columns[0];
    Door next;
    sp_status status = sp_resource_get(chunk->space, door, &next, sizeof next);
    for (size_t i = 0; i < chunk->count && status == SP_OK; i++) {
        if (at[i].x < WIDTH) continue;
        at[i].x -= WIDTH;
        status = sp_post(chunk->space, sp_chunk_entity(chunk, i), next.to);
    }
    (void)user;
    return status;
}

static void build_room(int number) {
    Position at[GUESTS];
    Velocity speed[GUESTS];
    for (int i = 0; i < GUESTS; i++) {
        at[i].x = WIDTH * (float)i / GUESTS;
        speed[i].x = 0.5f + (float)((number * 7 + i * 13) % 20) / 8;
    }
    char name[16];
    Door next = {{0}};
    snprintf(name, sizeof name, "room %d", number % ROOMS);
    snprintf(next.to, sizeof next.to, "room %d", (number + 1) % ROOMS);
    sp_value arrays[] = {SP_VALUE(position, at[0]), SP_VALUE(velocity, speed[0])};
    check(sp_space_create(name, &rooms[number]));
    check(sp_spawn_batch(rooms[number], arrays, 2, GUESTS, NULL));
    check(sp_resource_insert(rooms[number], door, &next, sizeof next));
}

// Runs some steps, and returns the checksum of all rooms.
static uint64_t play(sp_schedule schedule) {
    uint64_t all = 0, one;
    for (int step = 0; step < STEPS; step++) check(sp_schedule_run(schedule, rooms, ROOMS, SECONDS));
    for (int i = 0; i < ROOMS; i++) {
        check(sp_checksum(rooms[i], &one));
        all = all * 31 + one;
    }
    return all;
}

int main(int argc, char **argv) {
    char *end = "";
    long threads = argc > 1 ? strtol(argv[1], &end, 10) : 0;
    if (argc > 2 || *end || threads < 0) {
        fprintf(stderr, "usage: rooms [THREADS]\n");
        return EXIT_FAILURE;
    }
    check(sp_set_threads((size_t)threads));
    position = define("Position", sizeof(Position), (sp_field)SP_FIELD(Position, x, SP_FLOAT));
    velocity = define("Velocity", sizeof(Velocity), (sp_field)SP_FIELD(Velocity, x, SP_FLOAT));
    door = define("Door", sizeof(Door), (sp_field)SP_FIELD(Door, to, SP_TEXT));
    for (int i = 0; i < ROOMS; i++) build_room(i);

    sp_term terms[] = {{position, SP_WRITE, sizeof(Position)}, {velocity, SP_READ, sizeof(Velocity)}};
    sp_schedule schedule;
    check(sp_schedule_create(&schedule));
    check(sp_schedule_add(schedule, &(sp_system_desc){sizeof(sp_system_desc), "walk", terms, 2, walk, NULL, NULL}));
    check(sp_schedule_add(schedule, &(sp_system_desc){sizeof(sp_system_desc), "leave", terms, 1, leave, NULL, NULL}));

    play(schedule);
    for (int i = 0; i < ROOMS; i++) check(sp_snapshot(rooms[i], &snapshots[i]));
    uint64_t first = play(schedule);
    for (int i = 0; i < ROOMS; i++) check(sp_restore(rooms[i], snapshots[i]));
    uint64_t replayed = play(schedule);

    size_t fewest = SIZE_MAX, most = 0, count;
    for (int i = 0; i < ROOMS; i++) {
        check(sp_space_count(rooms[i], &count));
        fewest = count < fewest ? count : fewest;
        most = count > most ? count : most;
        check(sp_space_destroy(rooms[i]));
        check(sp_space_destroy(snapshots[i]));
    }
    check(sp_schedule_destroy(schedule));
    printf("%d rooms hold %zu to %zu guests. The replay %s.\n", ROOMS, fewest, most, first == replayed ? "matches" : "DIFFERS");
    printf("%016" PRIx64 "\n", replayed);
    return first == replayed ? EXIT_SUCCESS : EXIT_FAILURE;
}
