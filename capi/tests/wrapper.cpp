// The C++ header: ownership, the forms of a query, hooks, exceptions and threads.
#include <atomic>
#include <set>
#include <thread>
#include <unordered_set>

#include "check.hpp"

using spaces::entity;
using spaces::field;
using spaces::space_ref;

namespace {

enum class Side : uint8_t { red, blue };
struct Point { float x, y; };
struct Unit { Point path[2]; Side side; char name[8]; int health = 10; entity foe; };
struct Poison { int dose; };
struct Immune {};
struct Follows { entity leader; };
// These are never defined.
struct Speed { int value; };
struct Label { std::string text; };

void schedules_and_rollback() {
    std::vector<spaces::space> all;
    for (int i = 0; i < 20; i++) all.emplace_back("arena").spawn(Unit{}, Poison{i});
    space_ref first = all[0];
    entity knight = first.spawn(Unit{}, Poison{4}), golem = first.spawn(Unit{}, Poison{4}, Immune{});
    first.set_resource(Point{0, 0});
    spaces::space snapshot = first.snapshot();
    const uint64_t before = first.checksum();

    std::atomic<int> visits{0};
    spaces::schedule schedule;
    schedule.add("poison", [](Unit &unit, const Poison *poison, spaces::without<Immune>) { unit.health -= poison ? poison->dose : 0; });
    schedule.add("visit", [&](space_ref space) { visits += int(space.size()); });
    schedule.add<Unit, spaces::chunk>("age", [](auto &unit, const auto &chunk) { unit.path[0].x += chunk.delta; });
    schedule.run(all, 1);
    CHECK(visits == 22 && first.get<Unit>(knight).health == 6 && first.get<Unit>(golem).health == 10);
    CHECK(first.get<Unit>(knight).path[0].x == 1 && first.time().step == 1);
    first.resource_mut<Point>().x = 5;
    first.restore(snapshot);
    CHECK(first.checksum() == before && first.resource<Point>().x == 0);

    first.set(golem, Unit{{}, Side::blue, "golem", 1, knight});
    entity moved = first.transfer(golem, all[1]);
    CHECK(!first.contains(golem) && all[1].has<Immune>(moved) && all[1].get<Unit>(moved).foe == entity{});
    THROWS(SP_DEAD, "dead", first.remove<Poison>(golem));
    THROWS(SP_DEAD, "dead", first.try_get<Poison>(golem));
    THROWS(SP_NOT_FOUND, "Point", first.get<Point>(knight));

    spaces::schedule other;
    schedule = std::move(other);
    THROWS(SP_DEAD, "schedule", other.run(all, 1));
    all.clear();
    THROWS(SP_DEAD, "destroyed", first.size());
    THROWS(SP_DEAD, "destroyed", first.get<Unit>(knight));
}

void accelerate(Speed &speed) noexcept { speed.value++; }

// Every form of query must agree with calling `get` on each entity, after any mix of spawns and despawns.
void forms_of_a_query() {
    spaces::space space("forms");
    std::set<entity> living;
    uint32_t seed = 7;
    const auto random = [&](uint32_t below) { return (seed = seed * 1664525 + 1013904223) / 65536 % below; };
    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < 150; i++) {
            const entity made = space.spawn(Speed{i});
            if (random(8) > 0) space.insert(made, Poison{i + 1});
            if (random(3) == 0) space.insert(made, Immune{});
            if (random(2) == 0) space.emplace<Label>(made, "one that is too long for a string's own bytes");
            living.insert(made);
        }
        for (auto next = living.begin(); next != living.end();) {
            if (random(4) == 0) space.despawn(*next), next = living.erase(next);
            else ++next;
        }
        using Row = std::tuple<entity, int, int, bool>;
        std::set<Row> expected, by_lambda, by_list, by_loop, by_writing_loop;
        for (entity one : living) {
            const Poison *poison = space.try_get<Poison>(one);
            if (!space.has<Immune>(one)) expected.emplace(one, space.get<Speed>(one).value, poison ? poison->dose : 0, space.has<Label>(one));
        }
        const auto row = [](entity one, Speed speed, const Poison *poison, const Label *label) {
            return Row(one, speed.value, poison ? poison->dose : 0, label && label->text[0] == 'o');
        };
        space.each([&](const entity &one, Speed speed, const Poison *poison, const Label *label, spaces::without<Immune>) {
            CHECK(by_lambda.insert(row(one, speed, poison, label)).second);
        });
        space.each<entity, spaces::without<Immune>, Speed, Poison *, Label *>([&](auto &&...all) { CHECK(by_list.insert(row(all...)).second); });
        for (auto all : space.view<entity, const Speed, spaces::without<Immune>, const Poison *, const Label *>()) by_loop.insert(std::apply(row, all));
        for (auto all : space.view<entity, Speed, Poison *, Label *, spaces::without<Immune>>()) by_writing_loop.insert(std::apply(row, all));
        CHECK(by_lambda == expected && by_list == expected && by_loop == expected && by_writing_loop == expected);
    }

    const entity some = *living.begin();
    const int before = space.get<Speed>(some).value;
    space.each(accelerate);
    space.each([count = 0](Speed &speed, const Immune *) mutable { speed.value += ++count > 0; });
    for (auto [speed] : space.view<Speed>()) speed.value++;
    space.get_mut<Speed>(some).value++;
    CHECK(space.get<Speed>(some).value == before + 4);
    CHECK(std::unordered_set<entity>(living.begin(), living.end()).size() == space.size());

    // A loop that is left early still ends its borrow of the space, and runs its deferred commands.
    for (auto [one, speed] : space.view<entity, const Speed>()) {
        THROWS(SP_CONFLICT, "sp_defer", space.spawn());
        THROWS(SP_CONFLICT, "Speed", space.each(accelerate));
        space.defer_despawn(one);
        break;
    }
    CHECK(space.size() == living.size() - 1);
    THROWS(SP_PROBLEMS, "Unit", for (auto [one] : space.view<entity>()) space.defer_remove<Unit>(one));
    CHECK(curse_of([&] { for ([[maybe_unused]] auto row : space.view<Speed>()) throw Curse{3}; }) == 3);
    space.clear();

    // A checksum in the middle of a loop must not hide the later writes from the next one.
    space.spawn_batch(std::vector<Point>(600), Immune{});
    spaces::space twin = space.fork();
    for (auto [point] : space.view<Point>()) static_cast<void>(space.checksum()), point.x = 1;
    twin.each([](Point &point) { point.x = 1; });
    CHECK(space.checksum() == twin.checksum());
}

void names_of_readers() {
    spaces::space space("names");
    const entity knight = space.spawn(Unit{}, Follows{});
    int seen = 0;
    const auto watch = [&](spaces::changed<Unit>) { seen++; };
    space.each("watch", watch);
    space.each("watch", watch);
    space.get<Unit>(knight);
    space.each("watch", watch);
    CHECK(seen == 1);
    space.get_mut<Unit>(knight).health++;
    space.each("watch", watch);
    CHECK(seen == 2);
    THROWS(SP_INVALID, "called \"watch\"", space.each("watch", [](spaces::changed<Unit>) {}));

    spaces::schedule first, second;
    first.add("look", watch), second.add("look", watch);
    first.run(space, 1);
    THROWS(SP_PROBLEMS, "called \"look\"", second.run(space, 1));
    // Systems with the same name may run in different spaces, and one may replace another that has been destroyed.
    second.run(space.fork(), 1);
    first = {};
    second.run(space, 1);
    CHECK(seen == 3);

    {
        const spaces::query<entity, spaces::changed<Unit>> brief("brief");
        for (auto [one] : brief.view(space)) seen += one == knight;
        brief.each(space, [&](entity) { seen++; });
        CHECK(seen == 4);
    }
    const spaces::query<spaces::changed<Follows>> other_filter("brief");
    THROWS(SP_INVALID, "sp_forget_reader", other_filter.each(space, [] {}));
    space.forget_reader("brief");
    other_filter.each(space, [&] { seen++; });
    CHECK(seen == 5);
}

void hooks_and_exceptions() {
    spaces::space space("hooks"), elsewhere("elsewhere");
    const auto calls = std::make_shared<int>(0);
    space.on_add<Poison>([calls](space_ref own, entity one, spaces::cause why) {
        ++*calls;
        if (const int dose = own.get<Poison>(one).dose; dose > 0) throw Curse{dose + (why == spaces::cause::transfer ? 100 : 0)};
    });
    space.on_remove<Immune>([](space_ref own, entity one) { own.defer_remove<Unit>(one); });

    // Each call that triggers a hook finishes its work and throws that hook's exception. No failure is left for a later
    // call.
    const entity plain = space.spawn(Label{"plain"}, Immune{});
    CHECK(curse_of([&] { space.spawn(Poison{1}, Label{"kept, though the call throws"}); }) == 1 && space.size() == 2);
    CHECK(curse_of([&] { space.insert(plain, Poison{2}); }) == 2 && space.has<Poison>(plain));
    CHECK(curse_of([&] { space.fork(); }) > 0);
    CHECK(curse_of([&] { elsewhere.transfer(elsewhere.spawn(Poison{3}), space); }) == 103);
    CHECK(curse_of([&] { space.each([&](Immune) { space.defer_spawn(Poison{4}); }); }) == 4);
    CHECK(curse_of([&] { space.defer([](space_ref own) { own.spawn(Poison{5}); }); }) == 5);
    THROWS(SP_PROBLEMS, "in a hook", space.remove<Immune>(plain));
    space.each([](Poison &poison) { poison.dose = 0; });

    CHECK(curse_of([&] { space.each([](const Label &) { throw Curse{6}; }); }) == 6);
    THROWS(SP_CONFLICT, "sp_defer", space.each([&](entity one) { space.despawn(one); }));
    spaces::schedule cursed, mistaken;
    cursed.add("throw", [](Poison) { throw Curse{7}; });
    CHECK(curse_of([&] { cursed.run({elsewhere, space}, 1); }) == 7 && strstr(sp_error_message(), "system throw"));
    mistaken.add("err", [](space_ref own) { own.despawn({}); });
    THROWS(SP_PROBLEMS, "space \"hooks\", system err", mistaken.run(space, 1));
    CHECK(curse_of([&] { spaces::save(elsewhere, [](const char *, size_t) { throw Curse{8}; }); }) == 8);
    THROWS(SP_DEAD, "", space_ref().defer([calls](space_ref) {}));

    space = spaces::space("next");
    CHECK(*calls > 0 && calls.use_count() == 1);
}

void threads() {
    spaces::space space("shared");
    const entity knight = space.spawn(Unit{}, Poison{1});
    space.set_resource(Point{2, 0});
    const auto on_another_thread = [](auto work) { std::thread(work).join(); };
    const auto read = [&] {
        int total = space.get<Unit>(knight).health;
        space.each([&](const Unit &unit) { total += unit.health; });
        for (auto [poison] : space.view<const Poison>()) total += poison.dose;
        spaces::gathered<Poison> doses;
        doses.gather(space);
        CHECK(doses.values.size() == 1 && spaces::gather_resource<Point>(space).at(0).x == 2);
        CHECK(total == 21 && space.checksum() == space.fork().checksum());
    };
    space.each([&](const Unit &) {
        on_another_thread(read);
        on_another_thread([&] { THROWS(SP_BUSY, "in use", space.spawn()); });
        on_another_thread([&] { THROWS(SP_BUSY, "in use", space.each([&](const Unit &) { space.set(knight, Poison{2}); })); });
        // A sole reader may write, which then locks out all other threads.
        space.set(knight, Poison{1});
        on_another_thread([&] { THROWS(SP_BUSY, "in use", space.get<Unit>(knight)); });
    });
    space.each([&](Unit &) { on_another_thread([&] { THROWS(SP_BUSY, "in use", space.size()); }); });
    std::thread rival([&] { for (int i = 0; i < 200; i++) read(); });
    for (int i = 0; i < 200; i++) read();
    rival.join();
}

void the_rest_of_the_c_header() {
    spaces::space space(std::string("a name of more than sixteen bytes")), cellar("cellar");
    CHECK(spaces::is_library_compatible() && space.name().size() == 33 && spaces::find_type("Unit") == spaces::type_of<Unit>);
    const entity root = space.spawn(Unit{});
    space.set_name(root, "root");
    const std::vector<entity> pack = space.spawn_batch(std::vector<Follows>(40, {root}), std::vector<Label>(40, {"wolf"}));
    for (entity wolf : pack) space.set_parent(wolf, root);
    space.set_name(pack[1], "second");
    CHECK(space.children(root) == pack && space.parent(pack[0]) == root && space.sources<Follows>(root).size() == 40);
    CHECK(space.matches("Follows($wolf, $leader)", {{"leader", root}}).size() == 80);
    CHECK(space.path(pack[1]) == "/root/second" && space.find("/root/second") == pack[1]);
    THROWS(SP_INVALID, "differ in length", space.spawn_batch(std::vector<Label>(2), std::vector<Point>(3)));

    space.send(Label{"howl"}), space.send(Label{"growl"});
    const std::vector<Label> heard = space.read_events<Label>("ears");
    CHECK(heard.size() == 2 && heard[1].text == "growl" && space.read_events<Label>("ears").empty());
    space.read_removed<Unit>("eyes");
    space.post(root, "cellar");
    spaces::deliver_mail({space, cellar});
    CHECK(space.read_removed<Unit>("eyes") == std::vector<entity>{root} && cellar.size() == 41);

    space.set_resource(Label{"rain"});
    space.resource_mut<Label>().text += "bow";
    CHECK(space.resource<Label>().text == "rainbow");
    space.remove_resource<Label>();
    THROWS(SP_NOT_FOUND, "Label", space.resource<Label>());

    const entity crate = space.spawn(sp_transform{{0, 0, -5}, 0, {0, 0, 0, 1}, {1, 1, 1}, 0}, sp_box{{-1, -1, -1}, {1, 1, 1}});
    space.update_index();
    CHECK(space.cast_ray({0, 0, 0}, {0, 0, -1}, 10).at(0).distance == 4 && space.world_transform(crate).translation.z == -5);
    CHECK(space.find_in_sphere({0, 0, -3}, 2).size() == 1 && space.find_in_box({{5, 5, 5}, {6, 6, 6}}).empty());
    for (auto [place] : space.view<sp_transform>()) place = {{0, 0, -6}, 0, {}, {}, 0};
    CHECK(space.get<sp_transform>(crate).scale.x == 1);
    space.get_mut<sp_transform>(crate) = {{0, 0, -7}, 0, {}, {}, 0};
    std::thread rival([&] { space.fork().each([](const sp_transform &place) { CHECK(place.scale.x == 1); }); });
    space.fork().each([](const sp_transform &place) { CHECK(place.scale.x == 1); });
    rival.join();
    space.insert(crate, spaces::disabled{});
    space.each([](const sp_box &) { CHECK(false); });

    spaces::space small("small");
    small.spawn(Point{1, 2});
    cellar.replace(std::move(spaces::load(spaces::save(small)).at(0)));
    CHECK(cellar.size() == 1 && cellar.name() == "cellar");
}

}  // namespace

int main() {
    spaces::define<Point>("Point", {field("x", &Point::x), field("y", &Point::y)});
    spaces::define<Unit>("Unit", {field("path", &Unit::path), field("side", &Unit::side), field("name", &Unit::name),
                                  field("health", &Unit::health), field("foe", &Unit::foe)}, spaces::tracked);
    spaces::define<Poison>("Poison", {field("dose", &Poison::dose)}, spaces::sparse);
    spaces::define<Follows>("Follows", {field(&Follows::leader)}, spaces::relation);
    spaces::define<Immune>("Immune");

    schedules_and_rollback();
    forms_of_a_query();
    names_of_readers();
    hooks_and_exceptions();
    threads();
    the_rest_of_the_c_header();
}
