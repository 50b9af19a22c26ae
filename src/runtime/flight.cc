#include "runtime/flight.h"

#include <chrono>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/per_process.h"

// The process's flights, and the thread that patrols them (see Flight::set_patrol).
namespace rabbet::runtime {
namespace {

constexpr std::chrono::milliseconds kPatrolPeriod(50);
constexpr int kLingeringRounds = 5;

std::atomic<void (*)()> the_patrol = nullptr;

struct Airspace {
  // It is never destroyed, as runs may outlast main().
  static Airspace& shared() {
    static auto* const airspace = new PerProcess<Airspace>;
    return airspace->get();
  }

  bool summon() {
    rounds_left = kLingeringRounds;
    if (is_patrolled) return true;
    const std::lock_guard lock(mutex);
    if (is_patrolled || the_patrol == nullptr) return is_patrolled;
    try {
      std::thread([this] { patrol(); }).detach();
      is_patrolled = true;
    } catch (const std::system_error&) {
      // No thread could start. The run goes on without a patrol, and the next run tries again.
    }
    return is_patrolled;
  }

  void patrol() {
    do {
      std::this_thread::sleep_for(kPatrolPeriod);
      const std::lock_guard lock(patrol_mutex);
      if (const auto function = the_patrol.load()) function();
    } while (goes_on());
  }

  // Whether the patrol should go on. `is_patrolled` is cleared before `rounds_left` is read, so a concurrent summon()
  // is either seen here or starts a new thread.
  bool goes_on() {
    const std::lock_guard lock(mutex);
    if (!flights.empty()) rounds_left = kLingeringRounds;
    is_patrolled = false;
    return is_patrolled = --rounds_left > 0;
  }

  std::mutex mutex, patrol_mutex;
  std::vector<Flight*> flights;
  std::atomic<bool> is_patrolled = false;
  std::atomic<int> rounds_left = 0;
};

}  // namespace

Flight::Flight(Manifest manifest, Claims claims) : manifest(manifest), claims(std::move(claims)) {
  Airspace& airspace = Airspace::shared();
  airspace.summon();
  const std::lock_guard lock(airspace.mutex);
  airspace.flights.push_back(this);
}

Flight::~Flight() {
  Airspace& airspace = Airspace::shared();
  const std::lock_guard lock(airspace.mutex);
  std::erase(airspace.flights, this);
}

void Flight::cancel() {
  cancelled = 1;
  claims.on_arguments.clear();
}

void Flight::for_each(FunctionRef<void(Flight&)> visit) {
  Airspace& airspace = Airspace::shared();
  const std::lock_guard lock(airspace.mutex);
  for (auto flight = airspace.flights.rbegin(); flight != airspace.flights.rend(); ++flight) visit(**flight);
}

bool Flight::summon_patrol() { return Airspace::shared().summon(); }

void Flight::set_patrol(void (*patrol)()) {
  const std::lock_guard lock(Airspace::shared().patrol_mutex);
  the_patrol = patrol;
}

}  // namespace rabbet::runtime
