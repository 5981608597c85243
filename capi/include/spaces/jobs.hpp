// The engine's own job system, in place of the library's threads.
#ifndef SPACES_JOBS_HPP
#define SPACES_JOBS_HPP

#include "../spaces.hpp"

namespace spaces {

/// Call it exactly once, on any thread.
struct job {
    sp_job_fn run;
    void *data;
    void operator()() const { run(data); }
};

/// Has each parallel call pass `threads - 1` jobs to `submit`, which may not throw and must last until the next call of
/// this or of `set_threads`. See sp_set_job_system.
template <class Submit> void set_job_system(size_t threads, Submit &submit) {
    const auto pass = [](sp_job_fn run, void *data, void *user) noexcept { (*static_cast<Submit *>(user))(job{run, data}); };
    check(sp_set_job_system(threads, pass, const_cast<void *>(static_cast<const void *>(std::addressof(submit)))));
}

}  // namespace spaces

#endif
