// What the extension modules need from C++ and cannot say in Cython.
#pragma once

#include <Python.h>

#include <exception>
#include <memory>
#include <new>

#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/recovery.h"
#include "runtime/stream.h"

namespace cudaemu::python {

inline void recover_without_gil(const Error& error) noexcept {
    PyThreadState* state = PyEval_SaveThread();
    try {
        recover_from(error);
    } catch (const Error&) {
        // There is no context to recover, which is what `error` says.
    }
    PyEval_RestoreThread(state);
}

// The handler for `except +raise_in_python`.
inline void raise_in_python() {
    try {
        throw;
    } catch (const Error& error) {
        recover_without_gil(error);
        if (PyErr_CheckSignals() != 0) return;
        if (PyObject* errors = PyImport_ImportModule("cudaemu.api.errors")) {
            const std::string& text = error.explanation();
            Py_XDECREF(PyObject_CallMethod(errors, "raise_status", "iy#", static_cast<int>(error.code()), text.data(),
                                           static_cast<Py_ssize_t>(text.size())));
            Py_DECREF(errors);
        }
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
}

// Frees memory once the work that was queued before has ended, without waiting for it.
inline void release_when_unused(std::shared_ptr<Allocation> allocation) noexcept {
    if (in_forked_child()) return;
    Stream& stream = *allocation->context->legacy_stream;
    // The deleter runs even if a fault drops the command.
    std::shared_ptr<void> last_use(nullptr, [allocation](void*) { release(*allocation); });
    try {
        if (!stream.idle()) stream.submit(make_device_call([last_use] {}));
    } catch (const Error&) {
        // The context has failed, so nothing is running. The next call raises that.
    }
}

}  // namespace cudaemu::python
