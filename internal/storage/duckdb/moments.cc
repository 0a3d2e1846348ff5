// The sums from which variances, covariances and regressions of floats are computed.
//
// DuckDB's own aggregates keep a running mean, which rounds at every row: the variance of 1e8+1 to 1e8+5
// comes out as 2.5000000056. These use Youngs and Cramer's updates, which keep a running sum, as PostgreSQL
// does. So the same rows in the same order give the same digits.
//
//   moments(x)          [n, sum x, sum of squared deviations of x, 0, 0, 0]
//   co_moments(x, y)    the same, then those two of y, then the sum of the products of their deviations
//   merge_moments(m)    the moments of all the rows of several such results
#include "aggregate.h"
#include "native.h"

#include <algorithm>
#include <cmath>
#include <iterator>

// A fused multiply-add would round in another way on each kind of processor.
#if defined(__clang__)
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#endif

extern "C" {
void *duckdb_list_vector_get_child(void *vector);
uint64_t duckdb_list_vector_get_size(void *vector);
int duckdb_list_vector_set_size(void *vector, uint64_t size);
int duckdb_list_vector_reserve(void *vector, uint64_t capacity);
void duckdb_aggregate_function_set_error(void *info, const char *message);
}

namespace {
struct ListEntry {
	uint64_t offset, length;
};

// Variable holds the sums of one variable. An infinite or NaN value makes its squares NaN.
struct Variable {
	double sum, squares;

	// add returns n times the value's deviation from the new mean. n counts the value.
	double add(double value, double n) {
		sum += value;
		return value * n - sum;
	}
};

struct Moments {
	double n;
	Variable x, y;
	double products;
	// overflowed says that finite values gave an infinite sum, which is an error.
	bool overflowed;

	// settle turns an infinite sum of squares or products into NaN. finite says that all which went into it was.
	void settle(double &deviations, bool infinite, bool finite) {
		if (infinite || std::isinf(deviations)) {
			overflowed |= finite;
			deviations = NAN;
		}
	}

	void add(double value) {
		double before = x.sum, pairs = n * (n + 1);
		n++;
		double d = x.add(value, n);
		if (n == 1) {
			x.squares = std::isfinite(value) ? 0 : NAN;
			return;
		}
		x.squares += d * d / pairs;
		settle(x.squares, std::isinf(x.sum), !std::isinf(before) && !std::isinf(value));
	}

	void add(double xValue, double yValue) {
		bool xFinite = !std::isinf(x.sum) && !std::isinf(xValue), yFinite = !std::isinf(y.sum) && !std::isinf(yValue);
		double pairs = n * (n + 1);
		n++;
		double dx = x.add(xValue, n), dy = y.add(yValue, n);
		if (n == 1) {
			x.squares = std::isfinite(xValue) ? 0 : NAN;
			y.squares = std::isfinite(yValue) ? 0 : NAN;
			products = x.squares + y.squares;
			return;
		}
		double scale = 1 / pairs;
		x.squares += dx * dx * scale;
		y.squares += dy * dy * scale;
		products += dx * dy * scale;
		overflowed |= (xFinite && std::isinf(x.sum)) || (yFinite && std::isinf(y.sum));
		settle(x.squares, false, xFinite);
		settle(y.squares, false, yFinite);
		settle(products, false, xFinite && yFinite);
	}

	// mergeSum adds two sums and a correction, none of which overflows unless one sum is already infinite.
	void mergeSum(double &into, double other, double correction) {
		double merged = into + other + correction;
		overflowed |= std::isinf(merged) && !std::isinf(into) && !std::isinf(other);
		into = merged;
	}

	void merge(const Moments &other) {
		if (other.n == 0) {
			return;
		}
		if (n == 0) {
			*this = other;
			return;
		}
		double dx = x.sum / n - other.x.sum / other.n, dy = y.sum / n - other.y.sum / other.n;
		double weight = n * other.n;
		n += other.n;
		overflowed |= other.overflowed;
		mergeSum(x.sum, other.x.sum, 0);
		mergeSum(y.sum, other.y.sum, 0);
		mergeSum(x.squares, other.x.squares, weight * dx * dx / n);
		mergeSum(y.squares, other.y.squares, weight * dy * dy / n);
		mergeSum(products, other.products, weight * dx * dy / n);
	}
};

constexpr uint64_t resultLength = 6;

void addValues(void *, void *chunk, Moments **states) {
	Column<double> x(chunk, 0);
	for (uint64_t row = 0, rows = updatedRows(); row < rows; row++) {
		if (x.has(row)) {
			states[row]->add(x.values[row]);
		}
	}
}

void addPairs(void *, void *chunk, Moments **states) {
	Column<double> x(chunk, 0), y(chunk, 1);
	for (uint64_t row = 0, rows = updatedRows(); row < rows; row++) {
		if (x.has(row) && y.has(row)) {
			states[row]->add(x.values[row], y.values[row]);
		}
	}
}

void addResults(void *, void *chunk, Moments **states) {
	void *vector = duckdb_data_chunk_get_vector(chunk, 0);
	Column<ListEntry> lists(vector);
	Column<double> elements(duckdb_list_vector_get_child(vector));
	for (uint64_t row = 0, rows = updatedRows(); row < rows; row++) {
		if (lists.has(row) && lists.values[row].length == resultLength) {
			const double *m = elements.values + lists.values[row].offset;
			states[row]->merge({m[0], {m[1], m[2]}, {m[3], m[4]}, m[5], false});
		}
	}
}

void finish(void *info, Moments **states, void *result, uint64_t count, uint64_t offset) {
	uint64_t next = duckdb_list_vector_get_size(result);
	if (duckdb_list_vector_reserve(result, next + count * resultLength) != 0) {
		return duckdb_aggregate_function_set_error(info, "SQLSTATE 53200: out of memory for a variance");
	}
	Column<ListEntry> lists(result);
	Column<double> elements(duckdb_list_vector_get_child(result));
	for (uint64_t i = 0; i < count; i++) {
		const Moments &m = *states[i];
		if (m.overflowed) {
			return duckdb_aggregate_function_set_error(info, "SQLSTATE 22003: value out of range: overflow");
		}
		const double values[resultLength] = {m.n, m.x.sum, m.x.squares, m.y.sum, m.y.squares, m.products};
		std::copy(std::begin(values), std::end(values), elements.values + next);
		lists.values[offset + i] = {next, resultLength};
		next += resultLength;
	}
	duckdb_list_vector_set_size(result, next);
}
} // namespace

bool hyadesRegisterMoments(void *connection, void *number, void *numbers) {
	return registerAggregate(connection, "moments", {number}, numbers, callbacksOf<Moments>(addValues, finish)) &&
	       registerAggregate(connection, "co_moments", {number, number}, numbers, callbacksOf<Moments>(addPairs, finish)) &&
	       registerAggregate(connection, "merge_moments", {numbers}, numbers, callbacksOf<Moments>(addResults, finish));
}
