// The C++ wrappers outside spaces/core. The C tests cover each subject in depth, so this only checks the arguments and
// results.
#include <algorithm>
#include <fstream>
#include <thread>

#include <spaces.hpp>

#include "check.h"

struct Health { int32_t hp; };
struct Stride { int32_t length; };
struct Chat { std::string words; };
enum class Phase : uint8_t { lobby, battle = 200 };

static const sp_box cube{{-1, -1, -1}, {1, 1, 1}};
static const sp_camera camera{sizeof camera, {}, {0, 0, -1}, {}, 1, 0, 1, 0.1f, 0};

static sp_transform at(float x, float z) {
    sp_transform transform{};
    transform.translation = {x, 0, z};
    return transform;
}

static void timing_and_marks() {
    spaces::define_state<Phase>("Phase");
    spaces::space arena("arena");
    const spaces::entity hurt = arena.spawn(Health{1}), whole = arena.spawn(Health{10});
    std::vector<spaces::entity> seen;
    spaces::schedule schedule;
    schedule.add("watch", [&](spaces::entity who, spaces::changed<Health>) { seen.push_back(who); });
    schedule.add("heal", [](spaces::mut<Health> health) {
        if (health->hp < 10) health.write().hp++;
    });
    schedule.add("muster", [](spaces::space_ref space) { space.spawn(Stride{1}); });
    spaces::timing(schedule, "heal").in_state(Phase::battle).every(0.5f).before("watch");
    spaces::timing(schedule, "muster").on_enter(Phase::battle);
    arena.set_resource(Phase::lobby);
    schedule.run(arena, 1);
    CHECK(arena.size() == 2 && std::exchange(seen, {}).size() == 2);

    arena.set_resource(Phase::battle);
    spaces::set_time_scale(arena, 2);
    schedule.run(arena, 1);
    CHECK(arena.size() == 3 && arena.get<Health>(hurt).hp == 5 && std::exchange(seen, {}) == std::vector{hurt});
    spaces::mark_changed<Health>(arena, whole);
    schedule.run(arena, 0);
    CHECK(seen == std::vector{whole} && arena.fork().checksum() == arena.checksum());
}

static void many_spaces() {
    std::vector<std::thread> threads;
    const auto submit = [&](spaces::job job) { threads.emplace_back(job); };
    spaces::set_job_system(2, submit);

    spaces::space source("source");
    const spaces::entity copy = spaces::clone(source, source.spawn(Health{1}, Chat{"hello"}));
    CHECK(source.get<Chat>(copy).words == "hello");
    source.set_resource(Stride{0});
    std::vector<spaces::space> all;
    for (int i = 0; i < 3; i++) all.emplace_back("future");
    spaces::gathered<Health> health;
    health.gather(all);
    CHECK(health.values.empty());

    spaces::fork_into(all, source, {7, 7, 8});
    std::vector<int> first{1, 2, 3, 4, 5, 6, 7, 8}, second = first;
    std::shuffle(first.begin(), first.end(), spaces::dice(all[0]));
    std::shuffle(second.begin(), second.end(), spaces::dice(all[1]));
    CHECK(first == second && spaces::dice(all[0]).fraction() != spaces::dice(all[2]).fraction() && spaces::dice(source).between(4, 4) == 4);

    health.gather(all);
    CHECK(health.values.size() == 6 && health.offsets[2] == 4);
    health.values[5].hp = 9;
    spaces::scatter(all, health.values);
    CHECK(all[2].get<Health>(copy).hp == 9);
    spaces::scatter_resource<Stride>(all, {{1}, {2}, {3}});
    spaces::reset<Stride>(all, source);
    CHECK(spaces::gather_resource<Stride>(all)[2].length == 3);

    spaces::set_threads(1);
    CHECK(!threads.empty());
    for (std::thread &thread : threads) thread.join();
}

struct OldTitle { int32_t rank; };
struct Title { std::string words; };

static void migrations(const std::string &program) {
    CHECK(std::system(('"' + program + "\" old").c_str()) == 0);
    spaces::type_history("Title", 1);
    spaces::define<Title>("Title", {spaces::field("words", &Title::words)});
    spaces::define<OldTitle>("Title0", {spaces::field("rank", &OldTitle::rank)});
    spaces::migration<Title>(0, +[](const OldTitle &old) { return Title{"knight of rank " + std::to_string(old.rank)}; });
    CHECK(spaces::load_file("title.save")[0].resource<Title>().words == "knight of rank 3");
}

struct NetId { std::string code; };

static void search() {
    spaces::define<NetId>("NetId", {spaces::field("code", &NetId::code)}, spaces::indexed);
    spaces::space sea("sea");
    const spaces::entity ship = sea.spawn(NetId{"7"}), mast = sea.spawn(NetId{"8"}, Health{2});
    sea.set_parent(mast, ship);
    CHECK(spaces::lookup(sea, NetId{"7"}) == std::vector{ship} && spaces::lookup(sea, NetId{"9"}).empty());
    CHECK(sea.matches("Health.hp($part) < 5, Parent($part, $ship)", {{"ship", ship}}) == (std::vector{mast, ship}));
}

static void scenes() {
    std::ofstream("camp.xml") << "<scene><prefab name='Troll'><Health hp='30'/><Chat words='grr'/></prefab><entity name='boss' prefab='Troll'/></scene>";
    spaces::content content(".");
    content.load({"camp.xml"});
    spaces::space camp("camp");
    content.spawn_scene(camp, "camp.xml");
    CHECK(camp.get<Chat>(camp.find("/boss")).words == "grr" && camp.get<Health>(content.spawn(camp, "Troll")).hp == 30);
    CHECK(!content.reload() && content.warnings().empty() && camp.size() == 2);
}

static void places() {
    spaces::space house("house");
    const spaces::entity hall = house.spawn(), door = house.spawn(), pillar = house.spawn(at(0, -5), cube), ball = house.spawn(at(1, -5));
    house.set_name(hall, "hall");
    spaces::set_room(house, hall, {{-9, -9, -9}, {9, 9, 9}});
    spaces::set_portal(house, door, {{0, 0, -9}, {1, 0, -9}, {0, 1, -9}}, "", "/hall");
    spaces::set_portal_open(house, door, false);
    spaces::set_collider(house, pillar, spaces::box(cube));
    spaces::set_collider(house, ball, spaces::sphere(0.5f));
    spaces::read_contacts(house, "sound");
    spaces::schedule schedule;
    schedule.add("collide", spaces::detect_collisions).run(house, 0.1f);
    CHECK(spaces::contacts(house).size() == 1 && spaces::read_contacts(house, "sound").size() == 1 && spaces::impacts(house).empty());
    CHECK(spaces::visible_rooms(house, camera) == std::vector{hall} && spaces::rooms_near(house, {}, 1) == std::vector{hall});
    CHECK(house.has<spaces::portal>(door) && spaces::find_nearest(house, {}, 99, 4).size() == 1);

    CHECK(spaces::first_hit(house, spaces::cast({}, {0, 0, -9}))->entity == pillar && !spaces::any_hit(house, spaces::cast({}, {0, 0, 9})));
    const sp_cast walk = spaces::cast({}, {0, 0, -9}, spaces::capsule(0.75f, 1));
    const spaces::slide slide = spaces::move_and_slide(house, walk);
    CHECK(spaces::all_hits(house, walk).size() == 2 && slide.hits.size() == 1 && slide.motion.z > -3.3f && slide.motion.z < -3.2f);

    spaces::stage stage;
    stage.declare_mesh("fine", 1), stage.declare_mesh("coarse", 2), stage.declare_material("stone", 1);
    stage.declare_levels("fine", cube, {{"coarse", 5}});
    house.set_model(pillar, "fine", "stone");
    spaces::set_light(house, ball, {0xffffffff, 1, 3, 0, 0});
    const sp_stage shown = stage.batch_with_lights(camera, house);
    CHECK(shown.light_count == 1 && shown.list.draw_count == 1 && shown.list.draws[0].mesh == 2);
}

static void animation() {
    spaces::animations animations;
    animations.declare_skeleton("crab", {{"shell", -1, {}}, {"claw", 0, at(1, 0)}});
    const float times[] = {0, 1}, sideways[] = {0, 0, 0, 4, 0, 0};
    animations.declare_clip("scuttle", {{"shell", SP_TRANSLATION, SP_LINEAR, times, 2, sideways, 6}}, {{"step", 0.25f}});
    spaces::schedule schedule;
    animations.add_to(schedule);

    spaces::space beach("beach");
    const spaces::entity crab = beach.spawn(), pearl = beach.spawn();
    beach.set_parent(pearl, crab);
    spaces::set_animator(beach, crab, "crab");
    spaces::set_socket(beach, pearl, "claw");
    spaces::play(beach, crab, spaces::layer("scuttle"));
    spaces::read_marks(beach, "sound");
    schedule.run(beach, 0.5f);
    CHECK(animations.pose(beach, crab).at(animations.find_joint("crab", "claw")).translation.x == 3);
    CHECK(beach.world_transform(pearl).translation.x == 3 && spaces::read_marks(beach, "sound").size() == 1);
}

static void replication() {
    const spaces::protocol protocol({{spaces::type_of<Health>, SP_ROLE_STATE}, {spaces::type_of<Chat>, SP_ROLE_STATE},
                                     {spaces::type_of<Chat>, SP_ROLE_REQUEST}, {spaces::type_of<Stride>, SP_ROLE_INPUT}});
    spaces::space server("arena"), client("arena");
    spaces::feed feed(protocol);
    spaces::replica replica(protocol);
    const auto exchange = [&] {
        for (int step = 0; step < 4; step++) {
            replica.packets([&](const void *bytes, size_t size) { feed.receive(bytes, size); });
            step % 2 ? feed.update(server) : spaces::serve({feed}, server);
            feed.packets([&](const void *bytes, size_t size) { replica.receive(bytes, size); });
            replica.apply(client);
        }
    };
    const spaces::entity hero = server.spawn(Health{10}, Chat{"a name that is too long to be kept inside its string"});
    server.set_name(hero, "hero");
    feed.own({hero});
    spaces::schedule walking;
    walking.add("walk", [](Health &health, const Stride &stride) { health.hp -= stride.length; });
    replica.predict(std::move(walking), 0.1f);
    exchange();
    const spaces::entity shown = client.find("/hero");
    CHECK(replica.is_connected() && client.has<spaces::owned>(shown) && client.get<Chat>(shown).words == server.get<Chat>(hero).words);

    replica.input(client, Stride{3});
    CHECK(client.get<Health>(shown).hp == 7);
    replica.send(server.get<Chat>(hero));
    exchange();
    feed.apply_input(server);
    CHECK(feed.take<Chat>().at(0).words == server.get<Chat>(hero).words && server.get<Stride>(hero).length == 3);
}

int main(int argument_count, char **arguments) {
    if (argument_count > 1) {
        spaces::define<OldTitle>("Title", {spaces::field("rank", &OldTitle::rank)});
        spaces::space court("court");
        court.set_resource(OldTitle{3});
        spaces::save_file(court, "title.save");
        return 0;
    }
    spaces::define<Health>("Health", {spaces::field("hp", &Health::hp)}, SP_TRACKED);
    spaces::define<Stride>("Stride", {spaces::field("length", &Stride::length)});
    spaces::define<Chat>("Chat", {spaces::field("words", &Chat::words)}, SP_TRACKED);
    timing_and_marks();
    many_spaces();
    migrations(arguments[0]);
    search();
    scenes();
    places();
    animation();
    replication();
}
