// EnTT's side of the jobs, for with_entt.rs. It uses views and storages that are held across each loop.
// The components and the arithmetic are those of the crate spaces-workloads.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <entt/entity/registry.hpp>

namespace {

constexpr float step_seconds = 1.0f / 64.0f;

struct alignas(16) Matrix { float cells[16]; };
struct Position { float x, y, z; };
struct Velocity { float x, y, z; };
struct Spin { float x, y, z; };
struct Value { float value; };

struct Place { float x, y; };
struct Pace { float x, y; };
struct Ledger { int32_t turns; double seconds; bool is_odd; uint32_t dice; };
struct Role { uint32_t kind; };
struct Health { int32_t points, most; uint32_t status; };
struct Weapon { int32_t attack, defence; };
struct Glyph { uint8_t letter; };

using Handle = entt::entity;
using World = entt::registry;
using Visitor = void (*)(void *, const float *, size_t);

uint32_t roll(uint32_t &dice) {
    dice ^= dice << 13;
    dice ^= dice >> 17;
    dice ^= dice << 5;
    return dice;
}

Place place_of(size_t number) {
    return {float(number * 37 % 420) - 100.0f, float(number * 11 % 340) - 100.0f};
}

} // namespace

extern "C" {

World *entt_new() { return new World; }
void entt_free(World *world) { delete world; }

void entt_fill(World *world, size_t count, const float *matrix, Handle *handles) {
    Matrix turn;
    std::copy_n(matrix, 16, turn.cells);
    world->create(handles, handles + count);
    for (size_t i = 0; i < count; i++) {
        world->emplace<Matrix>(handles[i], turn);
        world->emplace<Position>(handles[i], float(i), 1.0f, 2.0f);
        world->emplace<Velocity>(handles[i], 1.0f, 0.5f, -2.0f);
        world->emplace<Spin>(handles[i], 1.0f, 1.0f, 1.0f);
    }
}

// Hands over the floats of each standard entity, of each Value and of each Place.
void entt_visit(World *world, void *state, Visitor visit) {
    world->view<Matrix, Position, Velocity, Spin>().each([&](Matrix &m, Position &p, Velocity &v, Spin &s) {
        std::vector<float> floats(m.cells, m.cells + 16);
        floats.insert(floats.end(), {p.x, p.y, p.z, v.x, v.y, v.z, s.x, s.y, s.z});
        visit(state, floats.data(), floats.size());
    });
    world->view<Value>().each([&](Value &value) { visit(state, &value.value, 1); });
    world->view<Place>().each([&](Place &place) {
        const float floats[] = {place.x, place.y};
        visit(state, floats, 2);
    });
}

void entt_step(World *world, float seconds) {
    world->view<Velocity, Spin>().each([=](Velocity &v, const Spin &s) {
        v = {v.x + s.x * seconds, v.y + s.y * seconds, v.z + s.z * seconds};
    });
    world->view<Position, Velocity>().each([=](Position &p, const Velocity &v) {
        p = {p.x + v.x * seconds, p.y + v.y * seconds, p.z + v.z * seconds};
    });
    world->view<Matrix, Position>().each([](Matrix &m, const Position &p) {
        m.cells[12] = p.x, m.cells[13] = p.y, m.cells[14] = p.z, m.cells[15] = 1.0f;
    });
}

void entt_iterate(World *world) {
    world->group<Position, Velocity>().each([](Position &p, const Velocity &v) {
        p = {p.x + v.x, p.y + v.y, p.z + v.z};
    });
}

uint64_t entt_sum_positions(World *world, const Handle *handles, size_t count) {
    const auto &positions = world->storage<Position>();
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += std::bit_cast<uint32_t>(positions.get(handles[i]).x);
    return sum;
}

uint64_t entt_count_missing(World *world, const Handle *handles, size_t count) {
    const auto &values = world->storage<Value>();
    return std::count_if(handles, handles + count, [&](Handle handle) { return !values.contains(handle); });
}

void entt_add_values(World *world, const Handle *handles, size_t count) {
    auto &values = world->storage<Value>();
    for (size_t i = 0; i < count; i++) values.emplace(handles[i], 1.0f);
}

void entt_remove_values(World *world, const Handle *handles, size_t count) {
    auto &values = world->storage<Value>();
    for (size_t i = 0; i < count; i++) values.erase(handles[i]);
}

// Copies the positions to an array or from it, and returns how many there are.
size_t entt_copy_positions(World *world, Position *array, bool is_out) {
    auto &positions = world->storage<Position>();
    if (is_out) std::copy(positions.rbegin(), positions.rend(), array);
    else std::copy_n(array, positions.size(), positions.rbegin());
    return positions.size();
}

void entt_populate(World *world, size_t count) {
    for (size_t number = 0; number < count; number++) {
        const Handle entity = world->create();
        const int32_t small = number % 1000;
        world->emplace<Place>(entity, place_of(number));
        world->emplace<Role>(entity, uint32_t(number % 3));
        world->emplace<Glyph>(entity, uint8_t(' '));
        if (number % 8 != 3) world->emplace<Pace>(entity, 1.0f, 1.0f);
        if (number % 8 != 1) world->emplace<Ledger>(entity, small, 0.0, false, uint32_t(number + 1));
        if (number % 8 != 5) {
            world->emplace<Health>(entity, 0, 5 + small % 11, 0u);
            world->emplace<Weapon>(entity, 3 + small % 7, 2 + small % 5);
        }
    }
}

void entt_update(World *world, uint8_t *screen) {
    world->group<Place, Pace>().each([](Place &place, const Pace &pace) {
        place = {place.x + pace.x * step_seconds, place.y + pace.y * step_seconds};
    });
    world->view<Ledger>().each([](Ledger &ledger) {
        ledger.turns = (ledger.turns + 1) % 1000000;
        ledger.seconds += step_seconds;
        ledger.is_odd = !ledger.is_odd;
        roll(ledger.dice);
    });
    world->view<Place, Pace, Ledger>().each([](const Place &place, Pace &pace, Ledger &ledger) {
        if (ledger.turns % 10 != 0) return;
        const float wide = float(roll(ledger.dice) % 17) - 8.0f;
        const float narrow = float(roll(ledger.dice) % 5) - 2.0f;
        pace = place.x > place.y ? Pace{wide, narrow} : Pace{narrow, wide};
    });
    world->view<Health>().each([](Health &health) {
        if (health.status == 1) health = {health.most, health.most, 0};
        else if (health.points <= 0) health = {0, health.most, 1};
        else health = {std::min(health.points, health.most), health.most, 2};
    });
    world->group<Health, Weapon>().each([](Health &health, const Weapon &weapon) {
        if (health.points > 0) health.points = std::max(health.points - std::max(weapon.attack - weapon.defence, 0), 0);
    });
    world->view<Glyph, Role, Health>().each([](Glyph &glyph, const Role &role, const Health &health) {
        glyph.letter = health.status < 2 ? ".+"[health.status] : "nmH"[role.kind];
    });
    world->view<Place, Glyph>().each([=](const Place &place, const Glyph &glyph) {
        if (place.x < 0 || place.x >= 320 || place.y < 0 || place.y >= 240) return;
        uint8_t &cell = screen[size_t(place.y) * 320 + size_t(place.x)];
        cell = std::max(cell, glyph.letter);
    });
}

void entt_create(World *world, size_t count, Handle *handles) {
    auto &places = world->storage<Place>();
    auto &paces = world->storage<Pace>();
    for (size_t number = 0; number < count; number++) {
        handles[number] = world->create();
        places.emplace(handles[number], place_of(number));
        paces.emplace(handles[number], 1.0f, 1.0f);
    }
}

void entt_destroy(World *world, const Handle *handles, size_t count) {
    for (size_t i = 0; i < count; i++) world->destroy(handles[i]);
}

uint64_t entt_get(World *world, const Handle *handles, size_t count) {
    const auto &places = world->storage<Place>();
    const auto &paces = world->storage<Pace>();
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += std::bit_cast<uint32_t>(places.get(handles[i]).x);
        sum += std::bit_cast<uint32_t>(paces.get(handles[i]).y);
    }
    return sum;
}

void entt_remove_and_add(World *world, const Handle *handles, size_t count) {
    auto &places = world->storage<Place>();
    for (size_t i = 0; i < count; i++) {
        const Place place = places.get(handles[i]);
        places.erase(handles[i]);
        places.emplace(handles[i], place);
    }
}

} // extern "C"
