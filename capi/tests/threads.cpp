// Where parallel calls run: on the library's threads, on the caller's, in a job system, and in a child process.
#include <atomic>
#include <chrono>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "check.h"

namespace {

std::mutex lock;
std::set<std::thread::id> threads_seen;

size_t threads_so_far() {
    std::lock_guard guard(lock);
    return threads_seen.size();
}

sp_status draw(sp_space space, void *) {
    std::lock_guard guard(lock);
    threads_seen.insert(std::this_thread::get_id());
    uint64_t bits;
    return sp_random_bits(space, &bits);
}

// Blocks until a second thread has run this system too.
sp_status draw_in_company(sp_space space, void *) {
    sp_status status = draw(space, nullptr);
    for (int waited = 0; threads_so_far() < 2 && waited < 30000; waited++) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return status;
}

sp_status draw_with_large_locals(sp_space space, void *) {
    volatile char scratch[6 << 20];
    for (size_t at = sizeof scratch; at > 0; at -= 1024) scratch[at - 1] = 1;
    return draw(space, nullptr);
}

// Runs one step in many spaces, and returns a hash of their checksums.
uint64_t play(sp_space_fn system, size_t count = 300) {
    sp_schedule schedule;
    OK(sp_schedule_create(&schedule));
    sp_system_desc desc{};
    desc.struct_size = sizeof desc, desc.name = "system", desc.run = system;
    OK(sp_schedule_add(schedule, &desc));
    std::vector<sp_space> spaces(count);
    for (size_t i = 0; i < count; i++) {
        OK(sp_space_create("table", &spaces[i]));
        OK(sp_random_seed(spaces[i], i));
    }
    OK(sp_schedule_run(schedule, spaces.data(), count, 0.1f));
    uint64_t hash = 0, sum;
    for (sp_space space : spaces) {
        OK(sp_checksum(space, &sum));
        hash = hash * 31 + sum;
        OK(sp_space_destroy(space));
    }
    OK(sp_schedule_destroy(schedule));
    return hash;
}

sp_status draw_after_an_inner_run(sp_space space, void *) {
    play(draw, 3);
    return draw(space, nullptr);
}

bool ran_only_here() { return std::exchange(threads_seen, {}) == std::set{std::this_thread::get_id()}; }

void one_thread_is_the_callers(uint64_t expected) {
    OK(sp_set_threads(1));
    threads_seen.clear();
    CHECK(play(draw) == expected && ran_only_here());
    CHECK(play(draw_after_an_inner_run) == expected && ran_only_here());
    std::thread([=] { CHECK(play(draw) == expected && ran_only_here()); }).join();
    OK(sp_set_threads(2));
    CHECK(play(draw) == expected && !threads_seen.count(std::this_thread::get_id()));
}

void a_job_system_runs_jobs_whenever_it_likes(uint64_t expected) {
    static std::vector<std::thread> started;
    OK(sp_set_job_system(3, [](sp_job_fn run, void *job, void *) { started.emplace_back(run, job); }, nullptr));
    threads_seen.clear();
    CHECK(play(draw_in_company) == expected && threads_seen.size() >= 2 && started.size() == 2);
    threads_seen.erase(std::this_thread::get_id());
    for (std::thread &thread : started) threads_seen.erase(thread.get_id()), thread.join();
    CHECK(threads_seen.empty());

    OK(sp_set_job_system(4, [](sp_job_fn run, void *job, void *) { run(job); }, nullptr));
    CHECK(play(draw) == expected && ran_only_here());

    static std::vector<std::pair<sp_job_fn, void *>> queue;
    OK(sp_set_job_system(4, [](sp_job_fn run, void *job, void *) { queue.emplace_back(run, job); }, nullptr));
    CHECK(play(draw) == expected && ran_only_here() && queue.size() == 3);
    // One job runs inside a later call, and the rest after all calls have returned.
    CHECK(play([](sp_space space, void *) {
        if (queue.size() == 6) queue.back().first(queue.back().second), queue.pop_back();
        return draw(space, nullptr);
    }) == expected);
    for (auto [run, job] : queue) run(job);

    FAILS(SP_INVALID, "submit", sp_set_job_system(2, nullptr, nullptr));
    FAILS(SP_INVALID, "at least 1", sp_set_job_system(0, [](sp_job_fn, void *, void *) {}, nullptr));
}

#ifndef _WIN32
void a_child_process_runs(uint64_t expected, int generations) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60);
        if (generations == 1) OK(sp_set_threads(3));
        CHECK(play(draw) == expected);
        if (generations > 1) a_child_process_runs(expected, generations - 1);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(play(draw) == expected);
}
#endif

} // namespace

int main() {
    uint64_t expected = play(draw);
    CHECK(play(draw_with_large_locals, 4) == play(draw, 4));
#ifndef _WIN32
    a_child_process_runs(expected, 2);
#endif
    one_thread_is_the_callers(expected);
    a_job_system_runs_jobs_whenever_it_likes(expected);
}
