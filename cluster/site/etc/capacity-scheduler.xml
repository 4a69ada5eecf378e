<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,small</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>60</value></property>
  <!-- It allows smaller containers than the cluster does. -->
  <property><name>yarn.scheduler.capacity.root.small.capacity</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.root.small.maximum-allocation-mb</name><value>2048</value></property>
  <!-- One user may also have what the other queue is not using. -->
  <property><name>yarn.scheduler.capacity.root.default.user-limit-factor</name><value>2</value></property>
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>0.5</value></property>
  <!-- Spreads even a small job over the workers. -->
  <property><name>yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled</name><value>false</value></property>
</configuration>
