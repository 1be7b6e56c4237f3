"""Made-up places in which a secret stands, and harmless text that looks like them. `§` is the secret."""

from rumen.privacy.scrub import scrub


def forms(block):
    """One form a line, with ⏎ for a line break."""
    return [line.replace("⏎", "\n") for line in block.strip().splitlines()]


PASSWORDS = ["Tr0ub4dor3x", "w1nter!Is#Here", "horsebatterystaple", "Zq8vLm2Xp9Rt4Kw7"]
KEYS = ["9f8e7d6c5b4a39281706f5e4d3c2b1a0", "Zq8vLm2Xp9Rt4Kw7", "0b1c9e4a-77d2-4f10-9a3b-5c6d7e8f9a0b"]

# Each must hide every one of PASSWORDS.
PASSWORD_FORMS = forms(r"""
password: str = "§"
password: Optional[str] = Field(default="§")
db_password: SecretStr = SecretStr("§")
os.getenv("DB_PASSWORD", "§")
os.environ.get('DB_PASSWORD') or '§'
os.environ.setdefault("PGPASSWORD", "§")
os.environ["DB_PASSWORD"] = "§"
config("DB_PASSWORD", default="§")
parser.add_argument("--password", default="§")
PASSWORD = b"§"
PASSWORD = (⏎    "§"⏎)
PASSWORD = '''§'''
requests.get(url, auth=("admin", "§"))
HTTPBasicAuth("admin", "§")
smtp.login("me@example.com", "§")
if password == "§":
user.set_password("§")
const password: string = '§';
const dbPass = "§";
const pw = `§`
process.env.DB_PASSWORD || '§'
process.env.DB_PASSWORD ?? "§"
auth: { user: 'me', pass: '§' }
await page.fill('#password', '§')
await page.getByLabel('Password').fill('§')
<Login password={"§"} />
bcrypt.hash("§", 10)
define('DB_PASSWORD', '§');
define( "DB_PASSWORD" , "§" );
'password' => env('DB_PASSWORD', '§'),
$pass = '§';
$cfg['Servers'][$i]['password'] = '§';
getenv('DB_PASSWORD') ?: '§'
new PDO($dsn, 'root', '§');
ds.setPassword("§");
props.put("password", "§");
.password("§")
private static final String PASSWORD =⏎    "§";
char[] password = "§".toCharArray();
DriverManager.getConnection(url, "app", "§")
@Value("${db.password:§}")
password.equals("§")
val password: String? = "§"
storePassword '§'
new NetworkCredential("app", "§")
public string Password { get; set; } = "§";
Dim password As String = "§"
var password = @"§";
Server=db;User Id=sa;Password=§;Encrypt=true
var password string = "§"
password := []byte("§")
req.SetBasicAuth("admin", "§")
flag.String("password", "§", "the password")
const PASSWORD: &'static str = "§";
let password = String::from("§");
env::var("DB_PASSWORD").unwrap_or_else(|_| "§".into())
password: Some("§".to_string()),
#define WIFI_PASSWORD "§"
const char password[32] = "§";
std::string password{"§"};
NSString *password = @"§";
ENV.fetch("DB_PASSWORD") { "§" }
ENV['DB_PASSWORD'] ||= '§'
:password => "§"
password <- "§"
{:password "§"}
{password, "§"}
DB_PASSWORD ?= §
${DB_PASSWORD:-§}
$pw = ConvertTo-SecureString "§" -AsPlainText -Force
ConvertTo-SecureString -String '§' -AsPlainText
Connect-Db -Password '§'
setx DB_PASSWORD "§"
set -gx DB_PASSWORD §
<property name="password" value="§"/>
<property value="§" name="password"/>
<add key="SmtpPassword" value="§" />
<property name="hibernate.connection.password">§</property>
<db.password>§</db.password>
<wsse:Password Type="PasswordText">§</wsse:Password>
<password><![CDATA[§]]></password>
<key>Password</key>⏎<string>§</string>
<name>db.password</name>⏎  <value>§</value>
<input type="password" value="§">
password: |⏎  §
password: >-⏎    §⏎user: app
password:⏎  §
password: &pw §
password: !!str §
- name: DB_PASSWORD⏎  value: "§"
{"ParameterKey": "DBPassword", "ParameterValue": "§"}
{\"password\": \"§\"}
{&quot;password&quot;:&quot;§&quot;}
variable "db_password" {⏎  type    = string⏎  default = "§"⏎}
spring.datasource.password=§
requirepass §
machine example.com login me password §
db.example.com:5432:shop:app:§
psk="§"
| password | § |
ALTER USER app WITH ENCRYPTED PASSWORD '§';
alter role app password '§'
CREATE USER app IDENTIFIED WITH mysql_native_password BY '§';
CREATE USER app IDENTIFIED BY §;
CREATE LOGIN app WITH PASSWORD = N'§'
SET PASSWORD FOR 'app'@'%' = '§';
db.auth("admin", "§")
jdbc:oracle:thin:scott/§@db:1521/orcl
sqlplus scott/§@orcl
sqlcmd -S db -U sa -P §
sqlcmd -S db \⏎  -U sa \⏎  -P '§'
bcp t out f -Usa -P§
mongosh -u admin -p §
mongodump --host db -p "§"
keytool -list -storepass §
keytool -importkeystore -srcstorepass § -noprompt
ldapsearch -D cn=admin -w §
openssl pkcs12 -export -passout pass:§
openssl enc -aes-256-cbc -k §
htpasswd -bc .htpasswd admin §
zip -P § out.zip a
7z a -p§ out.7z
smbclient //srv/x -U admin%§
http -a admin:§ example.com
echo '§' | sudo -S ls
echo "§" | docker login -u me --password-stdin
echo 'root:§' | chpasswd
sudo -S ls <<< "§"
net user bob § /add
rabbitmqctl add_user app §
mosquitto_pub -u dev -P § -t a
cypher-shell -u neo4j -p §
ssh-keygen -t ed25519 -N '§'
security unlock-keychain -p § build.keychain
gh secret set DEPLOY --body "§"
signtool sign /f a.pfx /p § app.exe
msbuild /p:Password=§
java -Ddb.password=§ -jar a.jar
kubectl create secret generic db --from-literal=password=§
dotnet user-secrets set "Db:Password" "§"
["redis-server", "--requirepass", "§"]
NEO4J_AUTH=neo4j/§
self._password: Final[str] = "§"
creds = {"user": "svc", "passwd": '§'}
conn = psycopg2.connect(host="db", user="app", password="§")
monkeypatch.setenv("SMTP_PASSWORD", "§")
keyring.set_password("svc", "me", "§")
ftp.login(user="me", passwd="§")
driver.find_element(By.ID, "password").send_keys("§")
GraphDatabase.driver(uri, auth=basic_auth("neo4j", "§"))
const [password, setPassword] = useState("§")
const { DB_PASSWORD = "§" } = process.env
cy.get('input[name=password]').type('§')
new Sequelize('shop', 'root', '§', {
localStorage.setItem('password', '§')
signInWithEmailAndPassword(auth, "me@example.com", "§")
System.setProperty("javax.net.ssl.trustStorePassword", "§");
new UsernamePasswordCredentials("bob", "§")
builder.withPassword("§").build()
System.getenv().getOrDefault("DB_PASS", "§")
let password: String! = "§"
static let apiSecret = #"§"#
Environment.GetEnvironmentVariable("DB_PWD") ?? "§";
url.UserPassword("app", "§")
viper.SetDefault("db.password", "§")
Password:   "§",
my $passwd = q{§};
password: System.get_env("DB_PASSWORD", "§"),
(def db-password "§")
password :: String⏎password = "§"
Sys.setenv(DB_PASSWORD = "§")
strcpy(password, "§");
const wchar_t* pwd = L"§";
WiFi.begin("home", "§");
final String _password = r'§';
mysqli_connect("localhost", "root", "§", "shop");
DB_PASSWORD := §
ARG DB_PASSWORD="§"
Environment="DB_PASSWORD=§"
ansible_become_pass: §
bind_pw: '§'
AuthPass=§
password = <<EOT⏎§⏎EOT
adminPassword: |-⏎      §
"password" : {"value": "§"}
<Password Value="§" />
<setting name="DbPassword" serializeAs="String">⏎  <value>§</value>
<user username="tomcat" password="§" roles="admin"/>
<entry key="mail.password">§</entry>
UPDATE users SET password = crypt('§', gen_salt('bf'))
CONFIG SET requirepass "§"
snmpwalk -v3 -u ops -A § host
mysqladmin -u root password '§'
mongorestore --username a --password=§
mariadb-dump -uroot -p'§' shop
influx -username admin -password §
clickhouse-client --password '§'
wget --http-password=§ example.com
gpg --batch --passphrase § -d a.gpg
jarsigner -keypass § a.apk
apksigner sign --ks-pass pass:§ a.apk
xfreerdp /u:bob /p:§ /v:host
cmdkey /add:srv /user:bob /pass:§
net use Z: \\srv\x § /user:bob
plink -pw § host
oc login -u dev -p §
twine upload -u me -p § dist/*
useradd -p § bob
aws rds create-db-instance --master-user-password §
helm install db --set auth.rootPassword=§
curl -d "user=bob&passwd=§" example.com
curl --user 'bob:§' example.com
mount -t cifs -o username=bob,password=§ //srv/x /mnt
printf "%s" "§" | podman login --password-stdin reg
sshpass -p§ ssh host
password%3D§%26user
pw: §
redis.Redis(host="cache", password='§')
DATABASES["default"]["PASSWORD"] = "§"
settings.get("mail_password", fallback="§")
getattr(cfg, "password", "§")
export const ADMIN_PASSWORD = "§" as const;
formData.append("password", "§");
mongoose.connect(uri, { user: "a", pass: "§" })
this.password ??= '§';
config.setPassword(new String("§"));
Map.of("user", "sa", "password", "§")
new PasswordAuthentication("me", "§".toCharArray())
keyPassword = "§"
options.Password ??= "§";
.UseNpgsql("Host=db;Username=a;Pwd=§")
const dbPassword = `§`
getEnv("REDIS_PASSWORD", "§")
static const char *db_passwd = "§";
fill_in "Password", with: "§"
$config->set('smtp_pass', '§');
putenv("DB_PASSWORD=§");
$Password = '§' | ConvertTo-SecureString -AsPlainText
read -r PASSWORD <<< "§"
: "${ADMIN_PASSWORD:=§}"
POSTGRES_PASSWORD: ${PG:-§}
admin_password      = "§"
{ name = "DB_PASSWORD", value = "§" }
[client]⏎password = §
<Parameter name="password">§</Parameter>
<connection user="a" pwd="§"/>
stringData:⏎  password: §
auth_pass §
SMTP Password: §
ALTER LOGIN sa WITH PASSWORD='§'
GRANT ALL ON shop.* TO 'a'@'%' IDENTIFIED BY "§";
CALL dbms.security.changePassword('§')
mysql --user=root --password=§
pg_dump "host=db password='§'"
mongoexport -u a -p§
redis-cli --pass §
ldapmodify -x -w "§"
openssl rsa -passin 'pass:§'
docker login --password § reg
unzip -P '§' a.zip
aws ssm put-parameter --name /db/password --value §
az ad sp login --client-secret §
yes § | passwd bob
user bob, password §
Mot de passe : §
my password is "§"
我的password是§
password: §, user: bob
Here is the password:⏎⏎§
The password:⏎```⏎§⏎```
""")

# Here a plain word cannot be told from the words around it. Each must hide those PASSWORDS that hold a digit.
LOOSE_FORMS = forms(r"""
the password for the staging database is §
I changed the admin password to § yesterday
log in with password § please
val dbPassword by lazy { "§" }
local password = [[§]]
rootpw §
INSERT INTO users (name, password) VALUES ('bob', '§');
CREATE USER bob PASSWORD §;
enable secret 0 §
nmcli dev wifi connect home password §
Passwort lautet: §
the wifi password's "§"
client.connect("host", 22, "deploy", "§")
User.objects.create_superuser("admin", "a@example.com", "§")
ldap.simple_bind_s("cn=admin", "§")
await user.type(screen.getByLabelText(/password/i), "§")
buildConfigField "String", "DB_PASSWORD", "\"§\""
static PASSWORD: Lazy<String> = Lazy::new(|| "§".to_owned());
.basic_auth("bob", Some("§"))
evil-winrm -i host -u admin -p '§'
The root password on that box is now §, don't share it
use § as the password
creds are admin / §
Login: admin / §
credentials: admin:§
log in as ann@shop.example / §
test account: bob / §
user / password: bob / §
user/pass: bob/§
user: bob pass: §
user bob, pass §
email ann@shop.example and pass is §
try ann@shop.example:§ on staging
pass: §
""")

# Each must hide every one of KEYS.
KEY_FORMS = forms(
    r"""
Here is my API key:⏎§
my API key is §
the token for the staging bot is `§`
api_key: str = "§"
client.setApiKey("§")
headers.set("X-Auth-Token", "§")
req.Header.Add("Authorization", "§")
os.getenv("SERVICE_TOKEN", "§")
<meta-data android:name="com.example.API_KEY" android:value="§"/>
<string name="maps_key">§</string>
//registry.example.com/:_authToken=§
"auth": "§"
PRIVATE-TOKEN: §
define('AUTH_SALT', '§');
jwt.sign(payload, "§")
token = Token("§")
vault login §
ngrok config add-authtoken §
dotnet nuget push a.nupkg -k §
https://example.com/v1?appid=§&q=1
SENTRY_DSN=https://§@o1.example.com/2
OpenAI(api_key=os.getenv("K", "§"))
stripe.api_key = '§'
GMSServices.provideAPIKey("§")
xhr.setRequestHeader('x-api-key', '§')
headers["Authorization"] = "Token §"
Ocp-Apim-Subscription-Key: §
AccountKey=§;EndpointSuffix=x
client-key-data: §
webhookSecret: &hook "§"
HMAC.new(key=b"§")
createHmac('sha256', '§')
codecov -t §
npm config set //r.example.com/:_authToken §
aws configure set aws_session_token §
Your new token:⏎⏎    §⏎⏎Keep it safe.
API key (production): §
| API key | `§` |
this is the key I got from the dashboard: §
Access Token   §
X-Amz-Signature=§
genai.configure(api_key="§")
const client = new Client({ token: '§' })
Authorization: Api-Key §
request.addHeader("apikey", "§");
DD_API_KEY §
secret_key_base: §
app.secret_key = '§'
signingKey := []byte("§")
<add key="ApiKey" value="§"/>
?access_key=§&format=json
heroku config:set MAILER_KEY=§
doctl auth init -t §
kubeadm join host:6443 --token §
Use this token instead: §
API token⏎§
my key: §
Client secret (copy it now):⏎§
consumer_secret => "§"
tool --key §
ENCRYPTION_KEY_V2=§
tokens = ["§"]
Token⇥§
""".replace("⇥", "\t")
)

HARMLESS = forms(r"""
fatal: bad object 3f786850e387550fdab836ed7e6dc881de23001b
sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
"integrity": "sha512-Zq8vLm2Xp9Rt4Kw7aB3dE6gH9jK2mN5pQ8sT1vW4yZ7Zq8vLm2Xp9Rt4Kw7aB3dE6gH9jK2mN5pQ8sT1vW4=="
example.com/mod v1.2.3 h1:Zq8vLm2Xp9Rt4Kw7aB3dE6gH9jK2mN5pQ8sT1vW4yZ7=
/var/folders/x1/8k2n4m6p9q1r3s5t7v9w0000gn/T/TestParseV2Config1234567890/001/a.go
/nix/store/0c0fzw1k8g6n4m2p9q1r3s5v7x9y2b4d-bash-5.2/bin/bash
AbstractSingletonProxyFactoryBean2Test and TestHTTP2ServerTLS13Handshake_EOF
error TS2339: Property 'password' does not exist on type 'User'.
error[E0425]: cannot find value `api_key` in this scope
KeyError: 'DB_PASSWORD'
Error: DB_PASSWORD is not set
Missing API key: set OPENAI_API_KEY in your environment
Invalid password: must be at least 8 characters
ModuleNotFoundError: No module named 'tiktoken'
src/auth/password.ts:42:7 - error TS2322
src/auth/token_test.go:118: expected 200, got 401
tests/test_auth.py::test_password_reset[case1] FAILED
--- PASS: TestTokenRefresh2 (0.00s)
PASS src/auth/login2.test.ts
fields = ["username", "password", "email"]
required("password", "Password is required")
getenv("DB_PASSWORD", "")
const token = await getToken(user2);
password: z.string().min(8),
password = request.form["password"]
secret: process.env.JWT_SECRET,
apiKey: config.apiKey,
password = hashed_password
private readonly apiKey: string;
password VARCHAR(255) NOT NULL,
<label for="password">Password</label>
<input type="password" name="password" placeholder="Your password">
"input_tokens": 1234567, "cache_key": "users"
passwordLabel: "Enter it here"
docker run -u 1000 -p 8080:80 nginx
mysql -u root -p shop
psql -U app -p 5433 shop
mkdir -p build2 && ssh -p 2222 host
git log -p v1.2.3 --author=me
sort --key 2,2 data.txt
uses: actions/create-github-app-token@v2
"jsonwebtoken": "^9.0.2", "js-tokens": "4.0.0-beta.12"
The first pass: parse2 everything, then bypass=true
compass: north, author: alice1984, monkey=banana12345678901234
ssh: Permission denied (publickey,password).
Enter passphrase for key '/home/me/.ssh/id_ed25519':
git@example.com's password:⏎Permission denied, please try again.
error: cannot find symbol: method setPassword(String)
TypeError: Cannot read properties of undefined (reading 'accessToken')
AssertionError: expected token 'IDENT', got 'NUMBER'
ERROR 1045 (28000): Access denied for user 'root'@'localhost' (using password: YES)
remote: Support for password authentication was removed on August 13, 2021.
Error: Input required and not supplied: token
fatal: could not read Password for 'https://me@example.com': terminal prompts disabled
sudo: a password is required
error: secret "db-creds-v2" not found
kubectl get secret db-creds-v2 -o yaml
npm ERR! code E401 Unable to authenticate, your authentication token seems to be invalid.
gpg: signing failed: No secret key
W: GPG error: NO_PUBKEY 3B4FE6ACC0B21F32
ED25519 key fingerprint is SHA256:Zq8vLm2Xp9Rt4Kw7aB3dE6gH9jK2mN5pQ8sT1vW4yZ7.
dist/assets/index-B3dE6gH9.js 143.2 kB
undefined reference to `_ZN5boost6system6detail10cat_holderIvE24system_category_instanceE'
node_modules/.pnpm/@types+node@20.11.5/node_modules/@types/node/fs.d.ts
pod/api-7d9f8b6c5d-x2k4j CrashLoopBackOff
password_hash = bcrypt.hashpw(password, salt)
token, err := jwt.Parse(raw, keyFunc)
def check(password: str, token: Optional[str] = None) -> bool:
password: {⏎  type: String,
if (password.length < 8) {
expect(screen.getByText("Password")).toBeVisible()
secrets: inherit
id-token: write
persist-credentials: false
withCredentials: true,
zip -r out2.zip dist && mkdir -p release/v2
openssl req -x509 -newkey rsa:4096 -keyout key.pem
docker login && docker run -p 80:80 web
mongod --port 27017 && mkdir -p data2/db
git commit -m "Fix the password reset flow for OAuth2"
the API key is stored in 1Password
Add password to the UserV2 model
credentials: 'include'
duplicate key value violates unique constraint "users_email_key"
secrets:⏎  - db_password
pass: TestLogin2Factor
the user table has reads / writes and utf8 / latin1
run 4111111111111112 took 4.111111111111111 s
adb -s R5cT20aBxQz9 shell && flutter run -d R5cT20aBxQz9
ANDROID_SERIAL=R5cT20aBxQz9 make
scp dump.sql ann@db.shop.example:backup2024
if the user exists, pass user_id2 along
xcrun simctl boot 5A1B2C3D-4E5F-6071-8293-A4B5C6D7E8F9
""")


def cases():
    with_digit = [password for password in PASSWORDS if not password.isalpha()]
    kinds = ((PASSWORD_FORMS, PASSWORDS), (LOOSE_FORMS, with_digit), (KEY_FORMS, KEYS))
    return [(form, secret) for forms, secrets in kinds for form in forms for secret in secrets]


def leaks(form, secret):
    """Whether any six characters of the secret are left."""
    left = scrub(form.replace("§", secret))
    return any(secret[at : at + 6] in left for at in range(len(secret) - 5))
