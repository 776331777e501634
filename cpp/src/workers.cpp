#include "workers.hpp"

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

namespace sparsegs {
namespace {

// About ten microseconds of vector arithmetic, several times the cost of waking a team.
constexpr double kSerialOperations = 2e5;
constexpr std::chrono::milliseconds kTimeSlice{1};
constexpr int kMaxThreads = 4096;

// Unwinds the other tasks of a team after one of them has thrown.
struct Abandoned : std::exception {};

// A thread starts on its own share of the tasks and then helps with the others'. Successive jobs of
// one shape thereby find their data in the cache where the last one left it.
struct alignas(128) Share {
  std::atomic<Index> next;
  Index end;
};

int team_member() {
#ifdef _OPENMP
  return omp_get_thread_num();
#else
  return 0;
#endif
}

int available_threads([[maybe_unused]] int requested) {
#ifdef _OPENMP
#ifndef __clang__
  // A forked child inherits libgomp's record of a thread pool but not its threads, and would wait
  // for them for ever. Dissolving the pool before a fork lets both sides start a new one.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
  return requested > 0 ? requested : omp_get_max_threads();
#else
  return 1;
#endif
}

}  // namespace

Workers::Workers(Execution execution)
    : execution_(std::move(execution)), threads_(available_threads(execution_.threads)) {
  if (execution_.threads < 0 || execution_.threads > kMaxThreads) {
    throw std::invalid_argument("threads must be between 0 and " + std::to_string(kMaxThreads) +
                                ", got " + std::to_string(execution_.threads));
  }
}

void Workers::poll() const {
  if (abandoned_) throw Abandoned();
  if (execution_.poll && std::this_thread::get_id() == caller_) execution_.poll();
}

void Workers::run(Index count, double operations, const std::function<void(Index)>& task) const {
  if (threads_ == 1 || count < 2 || operations < kSerialOperations || in_team_ ||
      Clock::now() < serial_until_) {
    for (Index i = 0; i < count; ++i) {
      poll();
      task(i);
    }
    return;
  }
  std::exception_ptr failure;
  std::vector<Share> shares(threads_);
  for (Index t = 0; t < threads_; ++t) {
    shares[t].next = (t * count + threads_ - 1) / threads_;
    shares[t].end = ((t + 1) * count + threads_ - 1) / threads_;
  }
  const Clock::time_point start = Clock::now();
  Clock::time_point caller_done = start;
  in_team_ = true;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads_)
#endif
  try {
    for (int t = 0; t < threads_; ++t) {
      Share& share = shares[(team_member() + t) % threads_];
      if (share.next >= share.end) continue;  // reading alone leaves the cache line shared
      for (Index i = share.next++; i < share.end; i = share.next++) {
        poll();
        task(i);
      }
    }
    if (std::this_thread::get_id() == caller_) caller_done = Clock::now();
  } catch (...) {
    if (!abandoned_.exchange(true)) failure = std::current_exception();
  }
  in_team_ = false;
  abandoned_ = false;
  // Where other programs hold the CPUs, a short job waits whole time slices for a thread of its
  // team. Working alone for a while is then many times faster.
  const Clock::time_point end = Clock::now();
  const Clock::duration waited = end - caller_done;
  if (waited > kTimeSlice && waited > 2 * (caller_done - start)) {
    serial_until_ = end + std::min<Clock::duration>(10 * waited, 100 * kTimeSlice);
  }
  if (failure) std::rethrow_exception(failure);
}

void Workers::run_ranges(Index size, Index grain, double operations,
                         const std::function<void(Index, Index)>& task) const {
  run((size + grain - 1) / grain, operations,
      [&](Index i) { task(i * grain, std::min(size, (i + 1) * grain)); });
}

}  // namespace sparsegs
