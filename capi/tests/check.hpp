// What the C++ tests share.
#include <spaces.hpp>

#include "check.h"

// Whether some work throws a spaces::error with this status, and with a message that has these words and no Rust in it.
template <class Work> bool throws(sp_status status, const char *words, Work work) {
    try {
        work();
    } catch (const spaces::error &error) {
        for (const char *rust : {"derive ", "#[", "Serialize", "Clone"}) CHECK(!strstr(error.what(), rust));
        if (error.status == status && strstr(error.what(), words)) return true;
        fprintf(stderr, "status %d: %s\n", error.status, error.what());
    }
    return false;
}

#define THROWS(status, words, ...) CHECK(throws(status, words, [&] { __VA_ARGS__; }))

// An exception of the program's own, which is not even a std::exception.
struct Curse {
    int strength;
};

template <class Work> int curse_of(Work work) {
    try {
        work();
    } catch (const Curse &curse) {
        return curse.strength;
    }
    return 0;
}
