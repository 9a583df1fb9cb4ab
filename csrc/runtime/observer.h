// The runtime's events, for the parts of cudaemu that watch them. They cost nothing while nobody does.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace cudaemu {

struct Allocation;
class Command;
class Context;
class Event;
class Stream;
struct Step;

// Each call comes on the thread that caused it, with no lock held.
class Observer {
  public:
    virtual void allocated(Allocation&) {}      // It may move the bytes of memory that the host sees.
    virtual void dooming(const Allocation&) {}  // The program is queueing its release.
    virtual void released(const Allocation&) {}

    // A call is about to fail because of this address. The explanation may be replaced.
    virtual void refusing(uint64_t, std::string&) {}

    virtual void created(Stream&) {}

    // The program has queued a command, or the steps of a graph.
    virtual void submitted(Stream&, const Command&) {}
    virtual void launched(Stream&, std::span<const Step>) {}

    // A host function is about to run on this thread.
    virtual void calling(const Command&) {}

    // A command has run, and nothing that waits for it has started. This comes on any thread.
    virtual void finished(Context&, const Command&) {}

    virtual void recorded(Event&, Stream&) {}
    virtual void awaited(Stream&, Event&) {}

    // The host has seen the end of a stream's work, or an event's, or with neither, of all the context's work.
    // This comes before a fault is thrown.
    virtual void synchronized(Context&, Stream*, Event*) {}

    // The context's work has stopped, and its memory is about to go.
    virtual void resetting(Context&) {}

    // The program's own exit handlers have run.
    virtual void exiting(int /*status*/) {}

  protected:
    ~Observer() = default;
};

// For the rest of the process.
void subscribe(Observer& observer);

std::span<Observer* const> observers();

}  // namespace cudaemu
