// The engine's own job system, in place of the library's threads.
#ifndef SPACES_JOBS_HPP
#define SPACES_JOBS_HPP

#include "core.hpp"

namespace spaces {

/// One of the library's jobs. Call it exactly once, on any thread.
struct job {
    sp_job_fn run;
    void *data;
    void operator()() const { run(data); }
};

/// Makes each parallel call pass `threads - 1` jobs to `submit`. That function must not throw, and must stay alive
/// until the next call of `set_job_system` or `set_threads`. See sp_set_job_system.
template <class Submit> void set_job_system(size_t threads, Submit &submit) {
    const auto pass = [](sp_job_fn run, void *data, void *user) noexcept { (*static_cast<Submit *>(user))(job{run, data}); };
    check(sp_set_job_system(threads, pass, const_cast<void *>(static_cast<const void *>(std::addressof(submit)))));
}

}  // namespace spaces

#endif
