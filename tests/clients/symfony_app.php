<?php

// Symfony Messenger's queued, delayed, retried and abandoned messages outlive the daemon.

declare(strict_types=1);

use Psr\Container\ContainerInterface;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Redis\Transport\{Connection, RedisTransport};
use Symfony\Component\Messenger\Event\WorkerRunningEvent;
use Symfony\Component\Messenger\EventListener\SendFailedMessageForRetryListener;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\Middleware\{HandleMessageMiddleware, SendMessageMiddleware};
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Stamp\DelayStamp;
use Symfony\Component\Messenger\Transport\Sender\SendersLocator;
use Symfony\Component\Messenger\{MessageBus, Worker};

require 'Symfony/Component/EventDispatcher/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';
require 'Symfony/Component/Messenger/Bridge/Redis/autoload.php';
require 'Psr/Container/autoload.php';

final class Order
{
    public function __construct(public int $number, public float $notBefore = 0)
    {
    }
}

/** Gives one service under any name. */
final class Only implements ContainerInterface
{
    public function __construct(private object $service)
    {
    }

    public function get(string $id): object
    {
        return $this->service;
    }

    public function has(string $id): bool
    {
        return true;
    }
}

final class Application
{
    private const FAILS_ONCE = 3;

    /** @var list<int> */
    public static array $handled = [];
    private static bool $hasFailed = false;

    public RedisTransport $transport;
    public MessageBus $bus;

    public function __construct(string $port, string $consumer)
    {
        $options = ['delete_after_ack' => true, 'redeliver_timeout' => 0, 'claim_interval' => 10];
        $dsn = "redis://127.0.0.1:$port/orders/shop/$consumer";
        $this->transport = new RedisTransport(Connection::fromDsn($dsn, $options));
        $senders = new SendersLocator([Order::class => ['orders']], new Only($this->transport));
        $handlers = new HandlersLocator([Order::class => [self::handle(...)]]);
        $this->bus = new MessageBus([
            new SendMessageMiddleware($senders),
            new HandleMessageMiddleware($handlers),
        ]);
    }

    /** Runs a worker until so many orders have been handled in all. */
    public function work(int $total): void
    {
        $deadline = time() + 60;
        $events = new EventDispatcher();
        $retries = new Only(new MultiplierRetryStrategy(1, 500));
        $events->addSubscriber(
            new SendFailedMessageForRetryListener(new Only($this->transport), $retries),
        );
        $worker = new Worker(['orders' => $this->transport], $this->bus, $events);
        $events->addListener(WorkerRunningEvent::class, function () use ($worker, $total, $deadline) {
            check(time() < $deadline, 'timed out waiting for the orders');
            if (count(self::$handled) >= $total) {
                $worker->stop();
            }
        });
        $worker->run(['sleep' => 20_000]);
    }

    private static function handle(Order $order): void
    {
        if ($order->number === self::FAILS_ONCE && !self::$hasFailed) {
            self::$hasFailed = true;
            throw new RuntimeException('try again');
        }
        check(microtime(true) >= $order->notBefore, "order $order->number came early");
        self::$handled[] = $order->number;
    }
}

function check(bool $condition, string $complaint): void
{
    if (!$condition) {
        fwrite(STDERR, "$complaint; handled: " . json_encode(Application::$handled) . "\n");
        exit(1);
    }
}

$doomed = new Application($argv[1], 'doomed');
foreach (range(0, 19) as $number) {
    $doomed->bus->dispatch(new Order($number));
}
$doomed->work(10);
check(count([...$doomed->transport->get()]) === 1, 'there was no order to abandon');
foreach (range(20, 29) as $number) {
    // Symfony rounds the time down to a millisecond.
    $doomed->bus->dispatch(new Order($number, microtime(true) + 0.999), [new DelayStamp(1000)]);
}

echo "crash\n";
fgets(STDIN);

$survivor = new Application($argv[1], 'survivor');
$survivor->work(30);
sort(Application::$handled);
check(Application::$handled === range(0, 29), 'an order was lost or repeated');
check([...$survivor->transport->get()] === [], 'an order is left over');
