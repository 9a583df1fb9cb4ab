#include "runtime/board.h"

namespace cudaemu {

void Board::post(Work& work, int priority) {
    const unsigned index = next_notice();
    Notice& notice = notices_[index];
    notice.work = &work;
    // A priority lengthens a turn. It never starves the others, which may be what this kernel is waiting for.
    notice.slices = 1 << -priority;
    notice.visitors.fetch_and(~kClosed);
    ++notice.round;
    taken_ |= uint64_t{1} << index;
    open_.fetch_or(uint64_t{1} << index);
}

void Board::close(unsigned notice) {
    open_.fetch_and(~(uint64_t{1} << notice));
    notices_[notice].visitors.fetch_or(kClosed);
}

bool Board::visit(Visitor& visitor, bool may_compile, Outcome& outcome) {
    const unsigned first = visitor.next;
    for (uint64_t open = std::rotr(open_.load(), first); open != 0; open &= open - 1) {
        const unsigned index = (first + std::countr_zero(open)) % kNotices;
        Notice& notice = notices_[index];
        const uint64_t round = notice.round.load();
        if (round == visitor.drained_in[index] || !notice.enter()) continue;

        Progress progress = Progress::paused;
        for (int slice = 0; slice < notice.slices && progress == Progress::paused; ++slice)
            progress = notice.work->work(visitor.worker, may_compile);
        outcome = {progress, index, progress == Progress::paused && notice.work->worth_sharing()};
        if (progress == Progress::paused)
            ++notice.round;
        else
            visitor.drained_in[index] = round;
        notice.leave();
        visitor.next = (index + 1) % kNotices;
        return true;
    }
    return false;
}

void Board::interrupt(uint64_t notices) {
    for (; notices != 0; notices &= notices - 1) {
        Notice& notice = notices_[std::countr_zero(notices)];
        if (!notice.enter()) continue;
        notice.work->interrupt();
        notice.leave();
    }
}

}  // namespace cudaemu
