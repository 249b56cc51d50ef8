package rollcall.peer;

import java.util.List;
import java.util.Map;
import org.springframework.cloud.client.discovery.DiscoveryClient;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** Shows what Spring reads from the registry, before the load balancer's cache. */
@RestController
class Instances {
    record Seen(String uri, boolean secure, Map<String, String> metadata) {}

    private final DiscoveryClient discovery;

    Instances(DiscoveryClient discovery) {
        this.discovery = discovery;
    }

    @GetMapping("/instances/{service}")
    List<Seen> instances(@PathVariable String service) {
        return discovery.getInstances(service).stream()
                .map(i -> new Seen(i.getUri().toString(), i.isSecure(), i.getMetadata()))
                .toList();
    }
}
