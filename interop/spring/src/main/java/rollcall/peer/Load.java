package rollcall.peer;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.springframework.context.annotation.Profile;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** Calls a service at a steady rate, however slowly it answers, and reports what came of it. */
@RestController
@Profile("!reactive")
class Load {
    /** Answers are counted by instance, and failures by exception. Times include failed calls. */
    record Report(int sent, int failed, Map<String, Integer> answers, Map<String, Integer> failures,
            double p50Millis, double p99Millis) {}

    private record Outcome(boolean failed, String label, long nanos) {}

    private static final int MAX_CALLS_IN_FLIGHT = 256;

    private final Clients clients;

    Load(Clients clients) {
        this.clients = clients;
    }

    @PostMapping("/load/{client}/{service}")
    Report load(@PathVariable Clients.Kind client, @PathVariable String service, @RequestParam int rate,
            @RequestParam int seconds, @RequestParam(defaultValue = "false") boolean post) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(Math.min(rate, MAX_CALLS_IN_FLIGHT));
        try {
            List<CompletableFuture<Outcome>> calls = new ArrayList<>();
            long start = System.nanoTime();
            for (long i = 0; i < (long) rate * seconds; i++) {
                long due = start + TimeUnit.SECONDS.toNanos(i) / rate;
                TimeUnit.NANOSECONDS.sleep(due - System.nanoTime());
                calls.add(CompletableFuture.supplyAsync(() -> call(client, service, post, due), pool));
            }
            return report(calls.stream().map(CompletableFuture::join).toList());
        } finally {
            pool.shutdownNow();
        }
    }

    /** Times the call from when it was due, so that waiting for a thread counts. */
    private Outcome call(Clients.Kind client, String service, boolean post, long due) {
        try {
            String answer = clients.call(client, service, post ? "load" : null, null);
            return new Outcome(false, answer == null ? "" : answer.split(":", 2)[0], System.nanoTime() - due);
        } catch (RuntimeException e) {
            String cause = NestedExceptionUtils.getMostSpecificCause(e).getClass().getSimpleName();
            return new Outcome(true, cause, System.nanoTime() - due);
        }
    }

    private static Report report(List<Outcome> outcomes) {
        Map<String, Integer> answers = new TreeMap<>();
        Map<String, Integer> failures = new TreeMap<>();
        outcomes.forEach(o -> (o.failed ? failures : answers).merge(o.label, 1, Integer::sum));
        int failed = (int) outcomes.stream().filter(Outcome::failed).count();
        long[] nanos = outcomes.stream().mapToLong(Outcome::nanos).sorted().toArray();
        return new Report(nanos.length, failed, answers, failures, millis(nanos, 0.5), millis(nanos, 0.99));
    }

    private static double millis(long[] sortedNanos, double quantile) {
        return sortedNanos.length == 0 ? 0 : sortedNanos[(int) (quantile * sortedNanos.length)] / 1e6;
    }
}
