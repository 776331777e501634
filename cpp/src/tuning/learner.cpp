#include "tuning/learner.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>

#include "solver/descent.hpp"

namespace sparsegs {
namespace {

// From here on, blocks of samples balance the threads better than whole networks do.
constexpr Index kLockstepSamples = 8192;

void forward(const Problem& problem, const Learner& learner, Index begin, Index end) {
  float* output = learner.residuals.values;
  std::fill(output + begin, output + end, 0.F);
  const float* parameters = learner.parameters.data();
  for (const Propagation& propagation : learner.propagations) {
    propagation.forward(parameters, output, begin, end);
    parameters += propagation.parameter_count();
  }
  const Index count = std::min(end, problem.samples()) - begin;
  FloatsView residuals(output + begin, count);
  residuals = Eigen::VectorXf::Map(&problem.y[begin], count) - residuals;
}

void backward(Learner& learner, Index begin, Index end) {
  auto part = learner.gradient_parts.col(begin / kSampleBlock).setZero();
  Index first = 0;
  for (const Propagation& propagation : learner.propagations) {
    propagation.backward(learner.parameters.data() + first, learner.residuals.product,
                         part.data() + first, begin, end);
    first += propagation.parameter_count();
  }
}

void prepare(Learner& learner, bool keep) {
  learner.parameters = flatten(learner.weights).cast<float>();
  for (Index b = 0; b < length(learner.weights); ++b) {
    learner.propagations[b].prepare(learner.weights[b], keep);
  }
}

double parameter_count(const Learners& learners) {
  double total = 0;
  for (const Learner* learner : learners) total += static_cast<double>(learner->parameters.size());
  return total;
}

// Evaluates at each learner's `parameters`, with one call of the loss for all of them.
void evaluate_parameters(const Problem& problem, const Learners& learners, const Workers& workers) {
  const Index samples = padded(problem.samples());
  const Index blocks = block_count(samples);
  const auto for_blocks = [&](const auto& pass) {
    const double operations = static_cast<double>(samples) * parameter_count(learners);
    workers.run(length(learners) * blocks, operations, [&](Index task) {
      const Index begin = task / length(learners) * kSampleBlock;
      pass(*learners[task % length(learners)], begin, std::min(samples, begin + kSampleBlock));
    });
  };
  std::vector<Residuals*> batch;
  for (Learner* learner : learners) {
    batch.push_back(&learner->residuals);
    learner->gradient_parts.resize(learner->parameters.size(), blocks);
  }
  for_blocks(
      [&](Learner& learner, Index begin, Index end) { forward(problem, learner, begin, end); });
  problem.loss->apply(batch, workers);
  for_blocks(backward);
}

// A learner while the solver runs.
struct Job {
  Learner* learner;
  Descent descent;
};

// One evaluation for each job.
void advance(const Problem& problem, const std::vector<Job*>& jobs, const Workers& workers) {
  Learners batch;
  for (const Job* job : jobs) batch.push_back(job->learner);
  evaluate_parameters(problem, batch, workers);
  workers.run(length(jobs), 500 * parameter_count(batch), [&](Index c) {
    Descent& descent = jobs[c]->descent;
    descent.advance(batch[c]->residuals.loss, gradient(*batch[c]));
    batch[c]->parameters = descent.point().cast<float>();
  });
}

void solve_in_lockstep(const Problem& problem, std::vector<Job*> running, const Workers& workers) {
  while (!running.empty()) {
    advance(problem, running, workers);
    const auto finished = [](const Job* job) { return job->descent.finished(); };
    running.erase(std::remove_if(running.begin(), running.end(), finished), running.end());
  }
}

// Each thread works on one network at a time. Taking turns keeps all threads busy to the end, also
// where their number does not divide that of the networks.
void solve_in_turns(const Problem& problem, const std::vector<Job*>& jobs, const Workers& workers) {
  constexpr int kTurn = 8;
  std::deque<Job*> waiting(jobs.begin(), jobs.end());
  std::mutex mutex;
  const auto exchange = [&](Job* job) {
    const std::scoped_lock lock(mutex);
    if (job != nullptr && !job->descent.finished()) waiting.push_back(job);
    if (waiting.empty()) return static_cast<Job*>(nullptr);
    job = waiting.front();
    waiting.pop_front();
    return job;
  };
  workers.run(length(jobs), 1e4 * static_cast<double>(problem.samples()), [&](Index) {
    for (Job* job = exchange(nullptr); job != nullptr; job = exchange(job)) {
      for (int i = 0; i < kTurn && !job->descent.finished(); ++i) advance(problem, {job}, workers);
    }
  });
}

}  // namespace

Learner::Learner(const Problem& problem, Index fold, Random generator)
    : random(generator),
      vectors(2, problem.samples()),
      residuals{fold, vectors[0], vectors[1], 0, {}},
      link_gradients(problem.branches.size()) {
  for (const ScaledBranch& branch : problem.branches) {
    weights.emplace_back(branch.hidden);
    propagations.emplace_back(branch.matrix, branch.hidden, problem.precision);
  }
}

// The backward pass is given P r, and the loss's derivative by the output is -2 P r.
Vector gradient(const Learner& learner) { return -2 * sum_of_columns(learner.gradient_parts); }

void evaluate(const Problem& problem, const Learners& learners, const Workers& workers) {
  for (Learner* learner : learners) prepare(*learner, true);
  evaluate_parameters(problem, learners, workers);
}

// A network's arithmetic is the same alone and in company, so this choice affects only the time.
void solve(const Learners& learners, const Penalties& penalties, const SolverOptions& options,
           const Workers& workers) {
  const Problem& problem = *penalties.problem;
  std::vector<std::unique_ptr<Job>> jobs(learners.size());
  std::vector<Job*> all(learners.size());
  workers.run(length(learners), 500 * parameter_count(learners), [&](Index i) {
    Learner& learner = *learners[i];
    prepare(learner, false);
    jobs[i] = std::make_unique<Job>(Job{
        &learner,
        {flatten(learner.weights), penalties.on(learner.weights), options, learner.step_length}});
    all[i] = jobs[i].get();
  });
  if (problem.loss->shares_work() || problem.samples() >= kLockstepSamples) {
    solve_in_lockstep(problem, all, workers);
  } else {
    solve_in_turns(problem, all, workers);
  }
  for (const Job* job : all) {
    unflatten(job->descent.point(), job->learner->weights);
    job->learner->summary = job->descent.summary();
    job->learner->step_length = job->descent.step_length();
  }
}

}  // namespace sparsegs
