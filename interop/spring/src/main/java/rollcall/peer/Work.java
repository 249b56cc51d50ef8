package rollcall.peer;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.context.annotation.Profile;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** The endpoint that peers call, and the faults that it can be told to have. */
@RestController
@Profile("!reactive")
class Work implements HealthIndicator {
    private record Fault(int status, long delayMillis, boolean healthy) {}

    private final String name;
    private volatile Fault fault = new Fault(200, 0, true);

    Work(@Value("${peer.name:java}") String name) {
        this.name = name;
    }

    /** Answers with the instance's name, a colon and the request's body. */
    @RequestMapping("/work")
    ResponseEntity<String> work(@RequestBody(required = false) String body) throws InterruptedException {
        Fault now = fault;
        if (now.delayMillis > 0) {
            Thread.sleep(now.delayMillis);
        }
        return ResponseEntity.status(now.status).body(name + ":" + (body == null ? "" : body));
    }

    /** Replaces the fault. With no parameters, it ends it. */
    @PostMapping("/fault")
    void fault(@RequestParam(defaultValue = "200") int status, @RequestParam(defaultValue = "0") long delayMillis,
            @RequestParam(defaultValue = "true") boolean healthy) {
        fault = new Fault(status, delayMillis, healthy);
    }

    @Override
    public Health health() {
        return (fault.healthy ? Health.up() : Health.down()).build();
    }
}
