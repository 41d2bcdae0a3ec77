// oderun as one of several processes. They share their work through the result folder, and need MPI only to
// know their places and to wait for each other.
#include <mpi.h>

#include <algorithm>
#include <thread>

#include "runtime/cli/oderun.h"
#include "runtime/device/device.h"

int main(int argc, char** argv) {
  int thread_support = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_support);
  odec::Team team{.barrier = [] { MPI_Barrier(MPI_COMM_WORLD); }};
  MPI_Comm_rank(MPI_COMM_WORLD, &team.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &team.size);
  MPI_Comm host = MPI_COMM_NULL;
  int ranks_on_host = 1;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &team.rank_on_host);
  MPI_Comm_size(host, &ranks_on_host);

  const odec::ExitStatus status = odec::run_oderun(argc, argv, [&](odec::Options& options) {
    options.team = team;
    const int fair_share = static_cast<int>(std::thread::hardware_concurrency()) / ranks_on_host;
    if (!options.threads) options.threads = std::clamp(fair_share, 1, odec::available_threads());
  });
  // The others may be waiting for this process.
  if (status == odec::other_error || status == odec::wrong_input) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
  return status;
}
