// The runtime's events, for the parts of cudaemu that watch them. They cost nothing while nobody does.
#pragma once

#include <span>

namespace cudaemu {

struct Allocation;
class Command;
class Context;
class Event;
class Stream;

// Each call comes on the thread that caused it, with no lock held.
class Observer {
  public:
    virtual void allocated(const Allocation&) {}
    virtual void released(const Allocation&) {}

    // The program has queued a command. A graph's commands come one by one, in an order in which they may run.
    virtual void submitted(Stream&, const Command&) {}

    // A command has run, and nothing that waits for it has started. This comes on any thread.
    virtual void finished(Context&, const Command&) {}

    virtual void recorded(Event&, Stream&) {}
    virtual void awaited(Stream&, Event&) {}

    // The host has seen the end of a stream's work, or an event's, or with neither, of all the context's work.
    // This comes before a fault is thrown.
    virtual void synchronized(Context&, Stream*, Event*) {}

    // The context's work has stopped, and its memory is about to go.
    virtual void resetting(Context&) {}

  protected:
    ~Observer() = default;
};

// For the rest of the process.
void subscribe(Observer& observer);

std::span<Observer* const> observers();

}  // namespace cudaemu
