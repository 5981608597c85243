/* Preloaded by .ci/cluster. It aborts a rank that finalises MPI on another thread than the one that initialised it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int MPI_Finalize(void) {
    int is_main = 0;
    PMPI_Is_thread_main(&is_main);
    if (!is_main) abort();
    puts("finalised on the main thread");
    return PMPI_Finalize();
}
