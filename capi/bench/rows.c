// Runs the benchmarks `iter_10k` and `many_spaces` through the C API, and through flecs's for comparison.
// The script capi/bench/run builds and runs it.
// Contenders take turns, the figure is the median, and both must reach the same values.
#include <omp.h>

#include <flecs.h>

#include "../tests/check.h"

typedef struct { float x, y, z; } Vec3;
// One SIMD register, as glam's Vec4 is on the Rust side.
typedef float Vec4 __attribute__((vector_size(16)));
typedef struct { Vec4 columns[4]; } Matrix;

// The components. Entities are spread over four kinds, by a marker.
enum { MATRIX, POSITION, VELOCITY, SPIN, KIND, TYPES = KIND + 4, ROUNDS = 41 };
static const size_t SIZES[TYPES] = {sizeof(Matrix), sizeof(Vec3), sizeof(Vec3), sizeof(Vec3)};
static const float SECONDS = 1.0f / 64;

// Each loop writes its first column and reads its second.
static inline void add(void *restrict to, const void *restrict from, size_t count, float scale) {
    for (size_t i = 0; i < 3 * count; i++) ((float *)to)[i] += ((const float *)from)[i] * scale;
}
static inline void place(Matrix *restrict to, const Vec3 *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++) to[i].columns[3] = (Vec4){from[i].x, from[i].y, from[i].z, 1};
}
static const int LOOPS[3][2] = {{VELOCITY, SPIN}, {POSITION, VELOCITY}, {MATRIX, POSITION}};

// What the first `count` entities of a world start with.
static void *columns[KIND];
static void make_columns(size_t count) {
    for (int type = 0; type < KIND; type++) columns[type] = calloc(count, SIZES[type]);
    for (size_t i = 0; i < count; i++) {
        ((Vec3 *)columns[POSITION])[i] = (Vec3){(float)i, 1, 2};
        ((Vec3 *)columns[VELOCITY])[i] = (Vec3){1, 0.5f, -2};
        ((Vec3 *)columns[SPIN])[i] = (Vec3){1, 1, 1};
    }
}
static void *column_from(int type, size_t first) { return (char *)columns[type] + first * SIZES[type]; }

static sp_type types[TYPES];
static sp_query advance;
static sp_schedule schedule;

static sp_status add_whole(const sp_chunk *it, void *user) { return add(it->columns[0], it->columns[1], it->count, 1), SP_OK; }
static sp_status add_step(const sp_chunk *it, void *user) { return add(it->columns[0], it->columns[1], it->count, it->delta), SP_OK; }
static sp_status place_all(const sp_chunk *it, void *user) { return place(it->columns[0], it->columns[1], it->count), SP_OK; }
static sp_status total_x(const sp_chunk *it, void *total) {
    for (size_t i = 0; i < it->count; i++) *(double *)total += ((Vec3 *)it->columns[0])[i].x;
    return SP_OK;
}

static void set_up_spaces(void) {
    for (int type = 0; type < TYPES; type++) {
        sp_type_desc desc = {.struct_size = sizeof desc, .name = (char[]){(char)('A' + type), 0}, .size = SIZES[type]};
        OK(sp_type_define(&desc, &types[type]));
    }
    OK(sp_schedule_create(&schedule));
    for (int loop = 0; loop < 3; loop++) {
        int to = LOOPS[loop][0], from = LOOPS[loop][1];
        sp_term terms[] = {{types[to], SP_WRITE, SIZES[to]}, {types[from], SP_READ, SIZES[from]}};
        sp_system_desc desc = {sizeof desc, (char[]){(char)('a' + loop), 0}, terms, 2, to == MATRIX ? place_all : add_step};
        OK(sp_schedule_add(schedule, &desc));
        if (to == POSITION) OK(sp_query_create("", terms, 2, &advance));
    }
}

static sp_space new_space(size_t entities, size_t kinds) {
    sp_space space;
    OK(sp_space_create("room", &space));
    for (size_t kind = 0, each = entities / kinds; kind < kinds; kind++) {
        sp_value arrays[KIND + 1] = {[KIND] = {types[KIND + kind]}};
        for (int type = 0; type < KIND; type++) arrays[type] = (sp_value){types[type], SIZES[type], column_from(type, kind * each)};
        OK(sp_spawn_batch(space, arrays, KIND + 1, each, NULL));
    }
    return space;
}

typedef struct { ecs_world_t *world; ecs_query_t *loops[3]; } World;

static World new_world(size_t entities, size_t kinds) {
    World it = {ecs_mini()};
    ecs_entity_t ids[TYPES];
    for (int type = 0; type < TYPES; type++) {
        ids[type] = ecs_new(it.world);
        if (type < KIND) ecs_component(it.world, {.entity = ids[type], .type = {SIZES[type], type == MATRIX ? 16 : 4}});
    }
    for (size_t kind = 0, each = entities / kinds; kind < kinds; kind++) {
        void *data[KIND + 1] = {0};
        for (int type = 0; type < KIND; type++) data[type] = column_from(type, kind * each);
        ecs_bulk_init(it.world, &(ecs_bulk_desc_t){.count = each, .ids = {ids[0], ids[1], ids[2], ids[3], ids[KIND + kind]}, .data = data});
    }
    for (int loop = 0; loop < 3; loop++) {
        it.loops[loop] = ecs_query(it.world, {.terms = {{ids[LOOPS[loop][0]]}, {ids[LOOPS[loop][1]], .inout = EcsIn}}, .cache_kind = EcsQueryCacheAuto});
    }
    return it;
}

static void run_loop(World *world, int loop, float scale) {
    for (ecs_iter_t it = ecs_query_iter(world->world, world->loops[loop]); ecs_query_next(&it);) {
        void *to = ecs_field_w_size(&it, SIZES[LOOPS[loop][0]], 0), *from = ecs_field_w_size(&it, sizeof(Vec3), 1);
        LOOPS[loop][0] == MATRIX ? place(to, from, it.count) : add(to, from, it.count, scale);
    }
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

// With one world it times the plain loop for each entity, and with more a step for each world.
static void race(const char *row, size_t count, size_t entities, size_t repeats, bool with_flecs) {
    sp_space *spaces = calloc(count, sizeof *spaces);
    World *worlds = calloc(count, sizeof *worlds);
    for (size_t i = 0; i < count; i++) spaces[i] = new_space(entities, count > 1 ? 4 : 1);
    for (size_t i = 0; i < count * with_flecs; i++) worlds[i] = new_world(entities, count > 1 ? 4 : 1);
    double ours[ROUNDS], theirs[ROUNDS], unit = 1e9 / (double)(repeats * (count > 1 ? count : entities));
    for (int round = 0; round < ROUNDS; round++) {
        double start = omp_get_wtime();
        for (size_t i = 0; i < repeats; i++) {
            OK(count > 1 ? sp_schedule_run(schedule, spaces, count, SECONDS) : sp_query_each(advance, spaces[0], add_whole, NULL));
        }
        double middle = omp_get_wtime();
        for (size_t i = 0; i < repeats * with_flecs; i++) {
            if (count == 1) {
                run_loop(&worlds[0], 1, 1);
                continue;
            }
#pragma omp parallel for
            for (size_t world = 0; world < count; world++) {
                for (int loop = 0; loop < 3; loop++) run_loop(&worlds[world], loop, SECONDS);
            }
        }
        ours[round] = (middle - start) * unit, theirs[round] = (omp_get_wtime() - middle) * unit;
    }
    qsort(ours, ROUNDS, sizeof(double), ascending), qsort(theirs, ROUNDS, sizeof(double), ascending);
    printf("%s: Spaces from C %.4g ns", row, ours[ROUNDS / 2]);
    if (with_flecs) {
        double in_flecs = 0, total = 0;
        OK(sp_query_each(advance, spaces[0], total_x, &total));
        for (ecs_iter_t it = ecs_query_iter(worlds[0].world, worlds[0].loops[1]); ecs_query_next(&it);) {
            for (int i = 0; i < it.count; i++) in_flecs += ecs_field(&it, Vec3, 0)[i].x;
        }
        CHECK(in_flecs == total);
        printf(", flecs %.4g ns", theirs[ROUNDS / 2]);
    }
    printf("\n");
    for (size_t i = 0; i < count; i++) OK(sp_space_destroy(spaces[i]));
    for (size_t i = 0; i < count * with_flecs; i++) ecs_fini(worlds[i].world);
    free(spaces), free(worlds);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    make_columns(10000);
    set_up_spaces();
    if (!strcmp(argv[1], "iter_10k")) race(argv[1], 1, 10000, 1000, true);
    if (!strcmp(argv[1], "many_spaces")) race(argv[1], 10000, 100, 1, false);
    // Ten thousand worlds of flecs do not fit in memory.
    if (!strcmp(argv[1], "few_spaces")) race(argv[1], 1000, 100, 20, true);
}
