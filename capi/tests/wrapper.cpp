// The C++ header: ownership, typed components, lambdas and exceptions.
#include <atomic>
#include <thread>

#include <spaces.hpp>

#include "check.h"

namespace {

enum class Side : uint8_t { red, blue };
struct Point { float x, y; };
struct Unit { Point path[2]; Side side; char name[8]; int health = 10; spaces::entity foe; };
struct Poison { int dose; };
struct Immune {};

template <class Work> bool throws(sp_status status, const char *words, Work work) {
    try {
        work();
    } catch (const spaces::error &error) {
        return error.status == status && strstr(error.what(), words);
    }
    return false;
}

}  // namespace

int main() {
    using spaces::field;
    spaces::define<Point>("Point", {field("x", &Point::x), field("y", &Point::y)});
    spaces::define<Unit>("Unit", {field("path", &Unit::path), field("side", &Unit::side), field("name", &Unit::name),
                                  field("health", &Unit::health), field("foe", &Unit::foe)}, SP_TRACKED);
    spaces::define<Poison>("Poison", {field("dose", &Poison::dose)}, SP_SPARSE);
    spaces::define<Immune>("Immune");

    std::vector<spaces::space> all;
    for (int i = 0; i < 20; i++) all.emplace_back("arena").spawn(Unit{}, Poison{i});
    spaces::space_ref first = all[0];
    spaces::entity knight = first.spawn(Unit{}, Poison{4}), golem = first.spawn(Unit{}, Poison{4}, Immune{});
    first.set_resource(Point{0, 0});
    spaces::space snapshot = all[0].snapshot();
    const uint64_t before = first.checksum();

    std::atomic<int> visits{0};
    spaces::schedule schedule;
    schedule.add("poison", [](Unit &unit, const Poison *poison, spaces::without<Immune>) { unit.health -= poison ? poison->dose : 0; });
    schedule.add("visit", [&](spaces::space_ref space) { visits += int(space.size()); });
    schedule.run(all, 1);
    CHECK(visits == 22 && first.get<Unit>(knight).health == 6 && first.get<Unit>(golem).health == 10);
    first.restore(snapshot);
    CHECK(first.checksum() == before && first.resource<Point>().x == 0);

    std::vector<spaces::entity> seen;
    auto watch = [&](spaces::entity it, spaces::changed<Unit>) { seen.push_back(it); };
    first.each("watch", watch);
    first.set(golem, Unit{{}, Side::blue, "golem", 1, knight});
    first.each("watch", watch);
    CHECK(seen.size() == 4 && seen.back() == golem && first.checksum() != before);

    spaces::entity moved = first.transfer(golem, all[1]);
    CHECK(!first.contains(golem) && all[1].has<Immune>(moved) && all[1].get<Unit>(moved).foe == spaces::entity{});
    CHECK(throws(SP_DEAD, "dead", [&] { first.remove<Poison>(golem); }));
    CHECK(throws(SP_FAILED, "sp_defer", [&] { first.each("", [&](spaces::entity it) { first.despawn(it); }); }));
    schedule.add("throw", [](const Unit &) { throw std::logic_error("no more"); });
    CHECK(throws(SP_PROBLEMS, "system throw: no more", [&] { schedule.run(all, 1); }));

    spaces::schedule other;
    schedule = std::move(other);
    CHECK(throws(SP_DEAD, "schedule", [&] { other.run(all, 1); }));

    // A second thread is refused while a query has the space.
    first.each("", [&](const Unit &) {
        std::thread([&] { CHECK(throws(SP_BUSY, "in use", [&] { first.size(); })); }).join();
    });
    all.clear();
    CHECK(throws(SP_DEAD, "destroyed", [&] { first.size(); }));
}
