package rollcall.peer;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.boot.web.client.RestTemplateBuilder;
import org.springframework.cloud.client.loadbalancer.LoadBalanced;
import org.springframework.cloud.openfeign.FeignClientBuilder;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;
import org.springframework.http.HttpEntity;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.client.RestTemplate;

/** Calls /work on a service through Spring's load balancer, in the ways that Java code does. */
@Configuration
@Profile("!reactive")
class Clients {
    static final String HINT = "X-SC-LB-Hint";

    /** The names of the clients in URLs. */
    enum Kind { template, pooled, feign }

    interface WorkApi {
        @GetMapping("/work")
        String get(@RequestHeader HttpHeaders headers);

        @PostMapping(path = "/work", consumes = "text/plain")
        String post(@RequestHeader HttpHeaders headers, @RequestBody String body);
    }

    private final ApplicationContext context;
    private final Map<String, WorkApi> feignClients = new ConcurrentHashMap<>();

    Clients(ApplicationContext context) {
        this.context = context;
    }

    /** Uses the JDK's HttpURLConnection. */
    @Bean
    @LoadBalanced
    RestTemplate template() {
        return new RestTemplate();
    }

    /** Uses Apache HttpClient 5, which the Nacos starter brings. */
    @Bean
    @LoadBalanced
    RestTemplate pooled(RestTemplateBuilder builder) {
        return builder.build();
    }

    /** Sends a POST if there is a body, and a GET if it is null. The hint may be null. */
    String call(Kind kind, String service, String body, String hint) {
        HttpHeaders headers = new HttpHeaders();
        if (hint != null) {
            headers.set(HINT, hint);
        }
        if (kind == Kind.feign) {
            WorkApi api = feignClients.computeIfAbsent(service,
                    name -> new FeignClientBuilder(context).forType(WorkApi.class, name).build());
            return body == null ? api.get(headers) : api.post(headers, body);
        }
        HttpMethod method = body == null ? HttpMethod.GET : HttpMethod.POST;
        return context.getBean(kind.name(), RestTemplate.class)
                .exchange("http://" + service + "/work", method, new HttpEntity<>(body, headers), String.class)
                .getBody();
    }
}
