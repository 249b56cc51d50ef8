package rollcall.peer;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.embedded.netty.NettyReactiveWebServerFactory;
import org.springframework.cloud.loadbalancer.annotation.LoadBalancerClient;
import org.springframework.cloud.openfeign.EnableFeignClients;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;

/** A Spring Cloud server, caller and gateway. The profile "reactive" makes it the WebFlux gateway. */
@SpringBootApplication
@EnableFeignClients
@LoadBalancerClient(name = "hinted", configuration = HintSteering.class)
public class Peer {
    public static void main(String[] args) {
        SpringApplication.run(Peer.class, args);
    }

    /** Boot would choose Tomcat, which a real WebFlux gateway does not have. */
    @Bean
    @Profile("reactive")
    NettyReactiveWebServerFactory netty() {
        return new NettyReactiveWebServerFactory();
    }
}
