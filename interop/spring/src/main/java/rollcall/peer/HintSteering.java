package rollcall.peer;

import org.springframework.cloud.loadbalancer.core.ServiceInstanceListSupplier;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

/** Turns on steering by hint, for which Spring has no property. */
class HintSteering {
    @Bean
    ServiceInstanceListSupplier hinted(ConfigurableApplicationContext context) {
        return ServiceInstanceListSupplier.builder().withBlockingDiscoveryClient().withCaching().withHints().build(context);
    }
}
