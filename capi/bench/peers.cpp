// Benchmarks spaces.hpp against EnTT and flecs's C++ API, on one thread. The script capi/bench/run builds and runs it.
// Contenders take turns, the figure is the median, and all must reach the same result.
#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

#include <flecs.h>

#include <entt/entity/registry.hpp>
#include <spaces.hpp>

#include "../tests/check.h"

namespace {

struct Position { float x, y, z; };
struct Velocity { float x, y, z; };
struct Spin { float x, y, z; };
struct Burning { float heat; };
template <int Number> struct Kind {};

template <class To, class From> void add(To &to, const From &from) { to.x += from.x, to.y += from.y, to.z += from.z; }
const auto move = [](Position &at, const Velocity &speed) { add(at, speed); };
const auto turn = [](Velocity &speed, const Spin &spin) { add(speed, spin); };
Position start(size_t number) { return {float(number % 1000), 1, 2}; }
const Velocity SPEED{1, 0.5f, -2};

// Each contender has the same functions, in the fastest form that its library offers.
struct Ours {
    using Id = spaces::entity;
    spaces::space space{"world"};

    Id spawn(Position at) { return space.spawn(at, SPEED); }
    size_t spawn_batch(const std::vector<Position> &at, const std::vector<Velocity> &speeds) { return space.spawn_batch(at, speeds).size(); }
    template <class T> void insert(Id id, T value) { space.insert(id, value); }
    template <class T> void remove(Id id) { space.remove<T>(id); }
    auto getter() { return [this](Id id) -> const Position & { return space.get<Position>(id); }; }
    void prepare() {}
    void iterate() { space.each(move); }
    void iterate_with_entity(Id &found) {
        space.each([&](Id id, Position &at, const Velocity &speed) { move(at, speed); if (at.y < 0) found = id; });
    }
    void iterate_without_entity(bool &found) {
        space.each([&](Position &at, const Velocity &speed) { move(at, speed); if (at.y < 0) found = true; });
    }
    void iterate_unused_entity() { space.each([](Id, Position &at, const Velocity &speed) { move(at, speed); }); }
    void loop() { for (auto [at, speed] : space.view<Position, const Velocity>()) move(at, speed); }
};

struct Entt {
    using Id = entt::entity;
    entt::registry registry;
    entt::storage_for_t<Position> &positions = registry.storage<Position>();
    entt::storage_for_t<Velocity> &speeds = registry.storage<Velocity>();
    entt::storage_for_t<Burning> &fires = registry.storage<Burning>();
    decltype(registry.group<Position, Velocity>()) moving;
    decltype(registry.group<Spin>(entt::get<Velocity>)) turning;

    Id spawn(Position at) {
        const Id id = registry.create();
        positions.emplace(id, at), speeds.emplace(id, SPEED);
        return id;
    }
    size_t spawn_batch(const std::vector<Position> &at, const std::vector<Velocity> &velocities) {
        std::vector<Id> ids(at.size());
        registry.create(ids.begin(), ids.end());
        positions.insert(ids.begin(), ids.end(), at.begin()), speeds.insert(ids.begin(), ids.end(), velocities.begin());
        return ids.size();
    }
    void insert(Id id, Burning fire) { fires.emplace(id, fire); }
    template <class T> void insert(Id id, T value) {
        if constexpr (std::is_empty_v<T>) registry.emplace<T>(id);
        else registry.emplace<T>(id, value);
    }
    template <class T> void remove(Id id) { fires.erase(id); }
    auto getter() { return [this](Id id) -> const Position & { return positions.get(id); }; }
    // Groups that own their components are its fastest way to iterate. They slow spawning, so only loops have them.
    void prepare() { moving = registry.group<Position, Velocity>(), turning = registry.group<Spin>(entt::get<Velocity>); }
    void iterate() { moving.each(move); }
    void iterate_with_entity(Id &found) {
        moving.each([&](Id id, Position &at, const Velocity &speed) { move(at, speed); if (at.y < 0) found = id; });
    }
    void iterate_without_entity(bool &found) {
        moving.each([&](Position &at, const Velocity &speed) { move(at, speed); if (at.y < 0) found = true; });
    }
    void iterate_unused_entity() { moving.each([](Id, Position &at, const Velocity &speed) { move(at, speed); }); }
    void loop() { for (auto [id, at, speed] : moving.each()) move(at, speed); }
    void step() { turning.each([](const Spin &spin, Velocity &speed) { turn(speed, spin); }), iterate(); }
};

struct Flecs {
    using Id = flecs::entity;
    flecs::world world{ecs_mini()};
    flecs::query<Position, const Velocity> moving;
    flecs::query<Velocity, const Spin> turning;
    flecs::table table;

    Flecs() {
        // ecs_mini() returns a reference-counted C world, and flecs::world adds a second reference. Drop the first, so
        // that the wrapper's destructor frees the world.
        flecs_poly_release(world.c_ptr());
        table = flecs::table(world, ecs_table_add_id(world, ecs_table_add_id(world, nullptr, world.id<Position>()), world.id<Velocity>()));
    }
    Id spawn(Position at) { return Id(world, ecs_new_w_table(world, table)).assign(at).assign(SPEED); }
    // Its C++ API has no batches, so this is its C function.
    size_t spawn_batch(const std::vector<Position> &at, const std::vector<Velocity> &speeds) {
        void *data[] = {const_cast<Position *>(at.data()), const_cast<Velocity *>(speeds.data())};
        ecs_bulk_desc_t desc{};
        desc.count = int32_t(at.size()), desc.ids[0] = world.id<Position>(), desc.ids[1] = world.id<Velocity>(), desc.data = data;
        ecs_bulk_init(world, &desc);
        return size_t(world.count<Position>());
    }
    template <class T> void insert(Id id, T value) {
        if constexpr (std::is_empty_v<T>) id.add<T>();
        else id.set(value);
    }
    template <class T> void remove(Id id) { id.remove<T>(); }
    auto getter() { return [](Id id) -> const Position & { return id.get<Position>(); }; }
    void prepare() {
        moving = world.query_builder<Position, const Velocity>().cached().build();
        turning = world.query_builder<Velocity, const Spin>().cached().build();
    }
    void iterate() { moving.each(move); }
    void iterate_with_entity(Id &found) {
        moving.each([&](Id id, Position &at, const Velocity &speed) { move(at, speed); if (at.y < 0) found = id; });
    }
    void iterate_without_entity(bool &found) {
        moving.each([&](Position &at, const Velocity &speed) { move(at, speed); if (at.y < 0) found = true; });
    }
    void iterate_unused_entity() { moving.each([](Id, Position &at, const Velocity &speed) { move(at, speed); }); }
    void loop() {
        moving.run([](flecs::iter &rows) {
            while (rows.next()) {
                const auto at = rows.field<Position>(0);
                const auto speed = rows.field<const Velocity>(1);
                for (const size_t row : rows) move(at[row], speed[row]);
            }
        });
    }
    void step() { turning.each(turn), iterate(); }
};

template <class World> struct Filled : World {
    std::vector<typename World::Id> ids;

    explicit Filled(size_t count) {
        for (size_t i = 0; i < count; i++) ids.push_back(this->spawn(start(i)));
    }
    double total() {
        const auto get = this->getter();
        double sum = 0;
        for (const auto &id : ids) sum += get(id).x;
        return sum;
    }
};

// One turn of one contender: the seconds that it took, and a result to compare.
struct Turn { double seconds, result; };

template <class Work> double seconds_of(Work work) {
    const auto begin = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
}

// Prints one row of the table. `turn_of` is called with a null pointer whose type selects the contender. Each time is
// divided by `units`.
template <class TurnOf> void race(const char *row, size_t units, TurnOf turn_of) {
    constexpr size_t ROUNDS = 15;
    std::vector<double> times[3];
    for (size_t round = 0; round < ROUNDS; round++) {
        const Turn turns[] = {turn_of(static_cast<Ours *>(nullptr)), turn_of(static_cast<Entt *>(nullptr)), turn_of(static_cast<Flecs *>(nullptr))};
        CHECK(turns[0].result == turns[1].result && turns[0].result == turns[2].result);
        for (size_t i = 0; i < 3; i++) times[i].push_back(turns[i].seconds * 1e9 / double(units));
    }
    for (auto &own : times) std::sort(own.begin(), own.end());
    printf("| %s | %.3g | %.3g | %.3g |\n", row, times[0][ROUNDS / 2], times[1][ROUNDS / 2], times[2][ROUNDS / 2]);
    fflush(stdout);
}

#define WORLD std::remove_pointer_t<decltype(contender)>

template <class Loop> void race_loop(const char *row, size_t count, Loop loop) {
    const size_t repeats = 4000000 / count;
    race(row, count * repeats, [&](auto *contender) {
        Filled<WORLD> world(count);
        world.prepare();
        const double seconds = seconds_of([&] { for (size_t i = 0; i < repeats; i++) loop(world); });
        return Turn{seconds, world.total()};
    });
}

void race_get(const char *row, size_t count, bool shuffles) {
    const size_t repeats = 1000000 / count;
    race(row, count * repeats, [&](auto *contender) {
        Filled<WORLD> world(count);
        if (shuffles) std::shuffle(world.ids.begin(), world.ids.end(), std::mt19937(1));
        double sum = 0;
        const double seconds = seconds_of([&] { for (size_t i = 0; i < repeats; i++) sum += world.total(); });
        return Turn{seconds, sum};
    });
}

// Two systems over each of many worlds, whose entities are of two kinds.
void race_worlds(const char *row, size_t count, size_t entities) {
    constexpr size_t STEPS = 20;
    spaces::schedule schedule;
    schedule.add("turn", turn).add("move", move);
    race(row, count * STEPS, [&](auto *contender) {
        std::vector<std::unique_ptr<Filled<WORLD>>> worlds;
        std::vector<spaces::space_ref> spaces;
        for (size_t i = 0; i < count; i++) {
            auto &world = *worlds.emplace_back(new Filled<WORLD>(entities));
            for (size_t at = 0; at < entities; at++) {
                world.insert(world.ids[at], Spin{1, 1, 1});
                at % 2 ? world.insert(world.ids[at], Kind<0>{}) : world.insert(world.ids[at], Kind<1>{});
            }
            world.prepare();
            if constexpr (std::is_same_v<WORLD, Ours>) spaces.push_back(world.space);
        }
        const auto step = [&] {
            if constexpr (std::is_same_v<WORLD, Ours>) schedule.run(spaces, 1);
            else for (auto &world : worlds) world->step();
        };
        step();
        const double seconds = seconds_of([&] { for (size_t i = 0; i < STEPS; i++) step(); });
        return Turn{seconds, worlds.back()->total()};
    });
}

}  // namespace

int main() {
    constexpr size_t COUNT = 10000;
    spaces::set_threads(1);
    printf("| Nanoseconds | Spaces | EnTT | flecs |\n|---|---|---|---|\n");
    race_loop("`each`, 10,000 entities", COUNT, [](auto &world) { world.iterate(); });
    race_loop("`each`, 200,000 entities", 200000, [](auto &world) { world.iterate(); });
    race_loop("`each` with an unused `entity`", COUNT, [](auto &world) { world.iterate_unused_entity(); });
    race_loop("`each` with a branch", COUNT, [](auto &world) {
        bool found = false;
        world.iterate_without_entity(found);
        CHECK(!found);
    });
    race_loop("`each` with a branch that uses the `entity`", COUNT, [](auto &world) {
        auto found = world.ids[0];
        world.iterate_with_entity(found);
        CHECK(found == world.ids[0]);
    });
    race_loop("range-for", COUNT, [](auto &world) { world.loop(); });
    race_get("`get`, 10,000 in order", COUNT, false);
    race_get("`get`, 200,000 shuffled", 200000, true);
    race("add and remove", COUNT * 10, [&](auto *contender) {
        Filled<WORLD> world(COUNT);
        const double seconds = seconds_of([&] {
            for (int i = 0; i < 10; i++) {
                for (const auto &id : world.ids) world.insert(id, Burning{1});
                for (const auto &id : world.ids) world.template remove<Burning>(id);
            }
        });
        return Turn{seconds, world.total()};
    });
    race("spawn one by one", COUNT, [&](auto *contender) {
        Filled<WORLD> world(0);
        world.ids.resize(COUNT);
        const double seconds = seconds_of([&] { for (size_t i = 0; i < COUNT; i++) world.ids[i] = world.spawn(start(i)); });
        return Turn{seconds, world.total()};
    });
    const std::vector<Position> positions(COUNT, start(1));
    const std::vector<Velocity> speeds(COUNT, SPEED);
    race("spawn a batch", COUNT, [&](auto *contender) {
        WORLD world;
        size_t made = 0;
        const double seconds = seconds_of([&] { made = world.spawn_batch(positions, speeds); });
        return Turn{seconds, double(made)};
    });
    race_worlds("a step of each of 500 worlds of 12", 500, 12);
    race_worlds("a step of each of 500 worlds of 100", 500, 100);
}
