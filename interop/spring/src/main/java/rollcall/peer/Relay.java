package rollcall.peer;

import org.springframework.context.annotation.Profile;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** Makes one call to a service, and returns its answer or why it failed. */
@RestController
@Profile("!reactive")
class Relay {
    private final Clients clients;

    Relay(Clients clients) {
        this.clients = clients;
    }

    @RequestMapping("/call/{client}/{service}")
    ResponseEntity<String> call(@PathVariable Clients.Kind client, @PathVariable String service,
            @RequestBody(required = false) String body, @RequestHeader(name = Clients.HINT, required = false) String hint) {
        try {
            return ResponseEntity.ok(clients.call(client, service, body, hint));
        } catch (RuntimeException e) {
            return ResponseEntity.status(HttpStatus.BAD_GATEWAY).body(e.toString());
        }
    }
}
