// A thumbnail service with one slow line, to record with perf.
#include <chrono>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace thumbs {
using namespace std::chrono_literals;
std::mutex cache_lock;
std::vector<uint32_t> cache(4000);
volatile uint32_t result;

[[gnu::noinline]] void scale(int pixels) {
  uint32_t x = 1;
  while (pixels--) x = x * 1664525 + (x >> 7) + 1013904223;
  result = x;
}

[[gnu::noinline]] void remove_duplicates() {
  uint32_t found = 0;
  for (int pass = 0; pass < 40; pass++)
    for (uint32_t a : cache) for (uint32_t b : cache) found += a * pass == b;  // The slow line.
  result = found;
}

[[gnu::noinline]] void store(int id) {
  std::lock_guard<std::mutex> held(cache_lock);
  cache[id % cache.size()] = id;
  if (id == 601) remove_duplicates();
}

[[gnu::noinline]] void serve(int worker) {
  pthread_setname_np(pthread_self(), "worker");
  for (int id = worker; id < 1200; id += 4) {
    scale(300000);
    store(id);
    std::this_thread::sleep_for(5ms);
  }
}
}  // namespace thumbs

int main() {
  std::vector<std::thread> workers;
  for (int worker = 0; worker < 4; worker++) workers.emplace_back(thumbs::serve, worker);
  for (auto &worker : workers) worker.join();
}
