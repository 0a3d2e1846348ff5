// Parts of a registered function that are better done without a call into Go.
#include "instance.h"
#include "native.h"

// From duckdb.h, which the bindings keep to themselves.
extern "C" {
void duckdb_scalar_function_get_client_context(void *info, void **context);
uint64_t duckdb_client_context_get_connection_id(void *context);
void duckdb_scalar_function_set_bind(void *function, void (*bind)(void *));
void duckdb_scalar_function_set_bind_data(void *info, void *data, void (*destroy)(void *));
void duckdb_scalar_function_set_bind_data_copy(void *info, void *(*copy)(void *));
void *duckdb_scalar_function_get_bind_data(void *info);
void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t row, const char *text, uint64_t length);
}

// connectionOf destroys a client context's handle, and returns its connection's id.
static uint64_t connectionOf(void *context) {
	uint64_t id = duckdb_client_context_get_connection_id(context);
	duckdb_destroy_client_context(&context);
	return id;
}

uint64_t hyadesConnectionID(void *connection) {
	void *context;
	duckdb_connection_get_client_context(connection, &context);
	return connectionOf(context);
}

// A call runs on any of the engine's threads, so it learns its connection when it is
// bound. The bind data is that connection's id itself, and points at nothing.
void hyadesRememberCaller(void *function) {
	duckdb_scalar_function_set_bind(function, [](void *info) {
		void *context;
		duckdb_scalar_function_get_client_context(info, &context);
		duckdb_scalar_function_set_bind_data(info, reinterpret_cast<void *>(connectionOf(context)), nullptr);
		duckdb_scalar_function_set_bind_data_copy(info, [](void *id) { return id; });
	});
}

uint64_t hyadesCaller(void *info) {
	return reinterpret_cast<uint64_t>(duckdb_scalar_function_get_bind_data(info));
}

// The C API lets a refused allocation escape as an exception, which cannot unwind through Go.
bool hyadesAssignString(void *vector, uint64_t row, const char *text, uint64_t length) {
	try {
		duckdb_unsafe_vector_assign_string_element_len(vector, row, text, length);
		return true;
	} catch (...) {
		return false;
	}
}
